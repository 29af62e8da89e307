"""A run's output folder, and the work folder beside it that a killed run resumes from."""

import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from satpose_ros.errors import SatposeError, reading
from satpose_ros.formats.atomic import replacing_folder
from satpose_ros.runtime.bundle import CARD, MANIFEST
from satpose_ros.training.workers import torchrun_rank


@dataclass(frozen=True)
class Workspace:
    """`output` may replace a folder that holds `marker`, if that is `start` or if `overwrite` is on."""

    output: Path
    start: Path | None = None
    overwrite: bool = False
    marker: str = MANIFEST

    @property
    def work(self) -> Path:
        """Each of torchrun's processes has its own, so that machines need share no disk."""
        output = self.output.resolve()
        return output.with_name(f"{output.name}.training{torchrun_rank() or ''}")

    @property
    def draft(self) -> Path:
        return self.work / "bundle"

    def check(self) -> None:
        """Refuse an output that the run may not replace."""
        output = self.output.resolve()
        with reading(self.output):
            if not output.exists() or not any(output.iterdir()):
                return
        if not (output / self.marker).exists():
            raise SatposeError(
                f"{self.output}: it holds other files, and no {self.marker}. Choose another --output"
            )
        if not (self.overwrite or (self.start and self.start.resolve() == output)):
            raise SatposeError(
                f"{self.output}: it holds a trained model. Go on from it with --from {self.output},"
                " replace it with --overwrite, or choose another --output"
            )

    def claim(self, identity: Mapping[str, object]) -> None:
        """Make the work folder, or take over that of a killed run with the same `identity`."""
        self.check()
        stamp, text = self.work / "settings.json", json.dumps(identity)
        with reading(self.work):
            if not stamp.exists() and not any(self.work.glob("*")):
                self.work.mkdir(parents=True, exist_ok=True)
                stamp.write_text(text)
            if not stamp.exists() or stamp.read_text() != text:
                raise ValueError(
                    "it belongs to a run with other settings. Repeat that command, or delete the folder"
                )
            self.draft.mkdir(exist_ok=True)

    def discard_if_untrained(self) -> None:
        """After a refusal, so that a corrected command is not taken for another run."""
        if not any(self.work.glob("*.pt")):
            shutil.rmtree(self.work)

    def publish(self) -> None:
        """Put the draft's files in the output, all or none. Other files stay, and so does the old card."""
        if torchrun_rank() == 0:
            self.check()
            with replacing_folder(self.output) as staged:
                shutil.copytree(self.draft, staged, dirs_exist_ok=True)
                # The card is where people write their notes.
                if (self.output / CARD).exists() and (staged / CARD).exists():
                    names = (f"README.{number}.md" for number in count(1))
                    shutil.copy2(
                        self.output / CARD, staged / next(n for n in names if not (self.output / n).exists())
                    )
        shutil.rmtree(self.work)
