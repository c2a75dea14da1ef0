"""A griffe extension that completes the hyperparameter tables of the API reference."""

from typing import Any, override

import griffe

SETTING_FUNCTION_NAME = "setting"


class HyperparameterExtension(griffe.Extension):
    """Shows the default of each `setting(...)` field, and the descriptions of inherited fields."""

    @override
    def on_attribute_instance(self, *, attr: griffe.Attribute, **kwargs: Any) -> None:
        call = attr.value
        if isinstance(call, griffe.ExprCall) and str(call.function) == SETTING_FUNCTION_NAME:
            attr.value = call.arguments[0]

    @override
    def on_class(self, *, cls: griffe.Class, **kwargs: Any) -> None:
        if cls.docstring is None or "dataclass" not in cls.labels:
            return
        descriptions = {}
        for base_class in [*reversed(cls.mro()), cls]:
            for section in _get_parameter_sections(base_class):
                descriptions |= {entry.name: entry.description for entry in section.value}
        entries = [
            griffe.DocstringParameter(
                parameter.name,
                description=descriptions[parameter.name],
                annotation=parameter.annotation,
                value=parameter.default,
            )
            for parameter in cls.parameters
            if parameter.name in descriptions
        ]
        if sections := _get_parameter_sections(cls):
            sections[0].value = entries
        elif entries:
            cls.docstring.parsed.append(griffe.DocstringSectionParameters(entries))


def _get_parameter_sections(cls: griffe.Class) -> list[griffe.DocstringSectionParameters]:
    if cls.docstring is None:
        return []
    return [
        section
        for section in cls.docstring.parsed
        if isinstance(section, griffe.DocstringSectionParameters)
    ]
