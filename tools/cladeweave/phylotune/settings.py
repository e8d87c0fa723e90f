"""The settings of a PhyloTune update."""

from dataclasses import dataclass
from numbers import Integral
from typing import Literal, get_args

from cladeweave.errors import InputError, format_names, format_parameter

RegionCriterion = Literal["high", "low", "random", "variable", "full"]
ProgramName = Literal["raxml", "raxml-ng", "iqtree", "fasttree"]

_MIN_VALUES = {"parts": 1, "keep": 1, "max_clade": 2, "seed": 0}
_MAX_PART_COUNT = 1000


@dataclass(frozen=True, kw_only=True)
class RebuildSettings:
    """How PhyloTune rebuilds the clades that receive samples.

    Each marker of a clade is divided into `parts` equal parts, and the clade's sequences vote for `keep` of them.
    MAFFT aligns the selected parts, and `program` infers the clade's tree from them. Both must be installed.

    Attributes:
        regions: Which parts the sequences vote for: those with "high" or "low" attention in a trained model, the most
            "variable" ones, or "random" ones. "full" keeps the sequences at full length. The default, None, is "high"
            if the update uses a trained model, and "full" otherwise.
        parts: The number of parts, from 1 to 1,000. The PhyloTune paper calls it K.
        keep: The number of parts to keep, from 1 to `parts`. The paper calls it M.
        program: The program that infers each subtree: "raxml", "raxml-ng", "iqtree" or "fasttree".
        max_clade: The maximum number of reference tips in a rebuilt clade, at least 2. The samples of a larger clade
            are inserted instead.
        seed: The seed for `program` and for random regions.

    Raises:
        InputError: A value is outside its range.
    """

    regions: RegionCriterion | None = None
    parts: int = 3
    keep: int = 1
    program: ProgramName = "raxml"
    max_clade: int = 200
    seed: int = 0

    def __post_init__(self) -> None:
        if self.regions not in (None, *get_args(RegionCriterion)):
            raise self._create_error("regions", f"choose one of {format_names(get_args(RegionCriterion))}")
        if self.program not in get_args(ProgramName):
            raise self._create_error("program", f"choose one of {format_names(get_args(ProgramName))}")
        for name, minimum in _MIN_VALUES.items():
            value = getattr(self, name)
            if not isinstance(value, Integral) or int(value) < minimum:
                raise self._create_error(name, f"give an integer of at least {minimum}")
        if self.parts > _MAX_PART_COUNT:
            raise self._create_error("parts", f"give at most {_MAX_PART_COUNT:,}")
        if self.keep > self.parts:
            raise InputError(
                f"{format_parameter('keep', self.keep)} is greater than {format_parameter('parts', self.parts)}; "
                "keep fewer parts"
            )

    def _create_error(self, name: str, hint: str) -> InputError:
        return InputError(f"{format_parameter(name)} is {getattr(self, name)!r}; {hint}")
