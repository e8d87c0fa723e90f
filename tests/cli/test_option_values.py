from dataclasses import dataclass

import pytest

from cladeweave.cli.option_values import OptionValues


@dataclass
class Settings:
    min_confidence: float = 0.5
    device: str = "auto"


def test_options_fill_the_fields_of_the_same_name():
    with OptionValues({"min_confidence": 0.99, "threads": 4}) as option_values:
        settings = option_values.build(Settings)
        threads = option_values["threads"]
    assert (settings, threads) == (Settings(0.99, "auto"), 4)


def test_option_without_a_field_is_an_error():
    with pytest.raises(TypeError, match="confidence"), OptionValues({"confidence": 0.99}) as option_values:
        option_values.build(Settings)
