#let report = json(bytes(sys.inputs.data))
#let text-width = 482pt
// A block up to this height is never split, so a page break wastes at most half a page.
#let max-unbreakable-height = 345pt

#set document(title: report.subtitle, date: none)
#set page(paper: "a4", margin: (x: (210mm - text-width) / 2, y: 20mm), numbering: "1")
#set text(font: "Libertinus Serif", size: 10pt, hyphenate: false)
#set par(justify: true)
#show heading: set text(size: 12pt)
#show heading: set block(above: 1.6em, below: 0.9em)

// Allow line breaks inside any word of at least `min-length` characters, such as an id or a
// command, without inserting a character.
#let allow-breaks(string, min-length: 28) = if string.len() < min-length { string } else {
  show regex("\\S{" + str(min-length) + ",}"): word => word.text.clusters().join(h(0.001pt))
  string
}

#let render-caption(block-data) = {
  text(size: 9pt)[*#block-data.label.* #allow-breaks(block-data.caption)]
}

#let render-entry(entry) = {
  entry.mark
  if entry.is_bold { strong(entry.text) } else { allow-breaks(entry.text) }
  if entry.uncertainty != "" { text(size: 0.82em, fill: luma(70), " " + entry.uncertainty) }
}

#let render-wrapped-header(title) = strong(allow-breaks(title, min-length: 15))
#let render-header(title) = {
  if title.len() > 22 { box(width: 9em, render-wrapped-header(title)) } else { strong(title) }
}

#let render-grid(table-data, column-widths) = {
  let group-cells = ()
  for (title, span) in table-data.column_groups {
    group-cells.push(table.cell(colspan: span, align: center + bottom, inset: (x: 0.4em, y: 0pt), {
      if title != "" {
        block(stroke: (bottom: 0.3pt), inset: (y: 0.3em), width: 100%, render-wrapped-header(title))
      }
    }))
  }
  table(
    columns: column-widths,
    stroke: none,
    inset: (x: 0.4em, y: 0.3em),
    align: table-data.columns.map(column => if column.is_numeric { right } else { left }),
    table.header(
      table.hline(stroke: 0.8pt),
      ..group-cells,
      ..table-data.columns.map(column => table.cell(align: bottom, render-header(column.title))),
      table.hline(stroke: 0.4pt),
    ),
    ..table-data.rows.flatten().map(render-entry),
    table.hline(stroke: 0.8pt),
  )
}

// Return each column's width in em, measured on its header and its five longest entries.
// Wrapped columns get a nominal width, and later divide the remaining space.
#let measure-columns(table-data) = table-data.columns.enumerate().map(((index, column)) => {
  if column.wrap_weight > 0 { return 15 }
  let sorted-entries = table-data.rows.map(row => row.at(index)).sorted(key: entry => {
    -(entry.text + entry.uncertainty + entry.mark).len() - int(entry.is_bold)
  })
  let longest-entries = sorted-entries.slice(0, calc.min(5, sorted-entries.len()))
  let cells = (render-header(column.title), ..longest-entries.map(render-entry))
  calc.max(..cells.map(cell => measure(cell).width)) / text.size + 0.95
})

#let render-table(table-data) = context {
  let em-widths = measure-columns(table-data)
  let font-size = calc.min(8.5pt, text-width / em-widths.sum())
  let column-widths = table-data.columns.zip(em-widths).map(((column, em-width)) => {
    if column.wrap_weight > 0 { column.wrap_weight * 1fr } else { em-width * font-size }
  })
  let body = {
    block(sticky: true, below: 0.7em, render-caption(table-data))
    set text(size: font-size, number-width: "tabular")
    align(center, {
      set par(justify: false, leading: 0.45em)
      render-grid(table-data, column-widths)
    })
    if table-data.notes != "" {
      block(above: 0.7em, text(size: 8pt, allow-breaks(table-data.notes)))
    }
  }
  let is-breakable = measure(body, width: text-width).height > 0.7 * max-unbreakable-height
  block(breakable: is-breakable, width: 100%, above: 1.3em, below: 1.3em, body)
}

#let render-figure(svg, figure-data) = context {
  let render-image = image.with(bytes(svg), format: "svg")
  let natural-size = measure(render-image())
  let caption-height = measure(render-caption(figure-data), width: text-width).height + 5pt
  let half-page-scale = (max-unbreakable-height - caption-height) / natural-size.height
  let full-page-scale = (700pt - caption-height) / natural-size.height
  // A figure that is too tall for half a page floats, so that later content fills the gap.
  let is-floating = half-page-scale < 0.78
  let image-scale = calc.min(1, if is-floating { full-page-scale } else { half-page-scale })
  let body = block(breakable: false, width: 100%, above: 1.3em, below: 1.3em, {
    align(center, render-image(width: calc.min(image-scale * natural-size.width, text-width)))
    block(above: 5pt, align(left, render-caption(figure-data)))
  })
  // A float that would leave only a few lines for text occupies a full page.
  let is-full-page = natural-size.height + caption-height > 560pt
  let float-body = if is-full-page { block(height: 715pt, align(horizon, body)) } else { body }
  if is-floating { place(bottom, float: true, float-body) } else { body }
}

#align(center)[
  #text(size: 15pt, weight: "bold", report.title) \
  #allow-breaks(report.subtitle)
]
#par(allow-breaks(report.abstract))

#for section in report.sections {
  heading(section.heading)
  for block-data in section.blocks {
    if type(block-data) == str { par(allow-breaks(block-data)) }
    else if "segments" in block-data {
      let continuation = (label: block-data.label, caption: "Continued.")
      for (index, svg) in block-data.segments.enumerate() {
        render-figure(svg, if index == 0 { block-data } else { continuation })
      }
    }
    else { render-table(block-data) }
  }
}
