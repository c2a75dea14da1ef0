from scorbench.report.figure import Figure, Panel, RankDiagram, RankedModel, Series, Style

STYLE = Style("black")


def test_rank_diagram_cliques_are_maximal_intervals_within_critical_difference():
    models = [RankedModel("", STYLE, rank) for rank in (1, 1.5, 2.2, 2.4, 5)]
    assert RankDiagram(models, 1.0).cliques == [(1, 1.5), (1.5, 2.4)]


def test_split_into_pages_drops_only_empty_panels():
    nonempty_panel = Panel("", "", "", [Series("", STYLE, [1], [1])])
    empty_panel = Panel("", "", "", [Series("", STYLE, [], [])])
    pages = Figure("tall", "", [nonempty_panel, empty_panel] * 20).split_into_pages()
    assert [len(page.panels) for page in pages] == [15, 5]
    assert Figure("empty", "", [empty_panel]).split_into_pages() == []
