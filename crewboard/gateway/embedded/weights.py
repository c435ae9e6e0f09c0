"""Turns a source (a GGUF file, a folder or a hub repository) into a GGUF file on disk."""

import contextlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from ...board import digest
from ...errors import CrewError, UsageError
from ...folders import cache_folder
from . import machine
from .server import expected_time

QUANTISATION = "Q4_0"
"""The weights that we convert ourselves get this quantisation."""
_SHARE_LEFT_BY_CONVERSION = 0.3
_PREFERRED = ("q4_k_m", "q4_0", "q5_k_m", "q8_0")
_CHECKPOINT_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja")
_HINT = "write local:FILE.gguf, local:FOLDER or local:OWNER/REPOSITORY"


@dataclass(frozen=True)
class Candidate:
    source: str
    gigabytes: float = 0
    """The machine needs this much memory to run the model."""
    cores: int = 1
    """With fewer cores, the model writes too slowly to be of use."""


# The best at code first. All are instruct models under the Apache 2.0 licence.
DEFAULTS = (
    Candidate("Qwen/Qwen2.5-Coder-7B-Instruct-GGUF/qwen2.5-coder-7b-instruct-q4_k_m.gguf", 15, 8),
    Candidate("Qwen/Qwen3-4B-GGUF/Qwen3-4B-Q4_K_M.gguf", 11, 4),
    Candidate("Qwen/Qwen2.5-Coder-1.5B-Instruct-GGUF/qwen2.5-coder-1.5b-instruct-q4_k_m.gguf", 3),
    Candidate("HuggingFaceTB/SmolLM2-1.7B-Instruct"),
)


class Weights:
    """Finds, downloads and converts a model's weights.

    `default` and `named` block, and return the source's full name with its file. They raise `CrewError`.
    """

    def __init__(self, say: Callable[[str, bool], None], confirm: Callable[[str], bool] | None) -> None:
        self._say, self._confirm = say, confirm
        self._folder = cache_folder() / "models"

    def _chosen(self) -> str:
        with contextlib.suppress(OSError, ValueError):
            return (self._folder / "default.txt").read_text(encoding="utf-8").strip()
        return ""

    def preferences(self, candidates: Sequence[Candidate] = DEFAULTS) -> list[str]:
        """Return the sources that `default` tries, in order."""
        gigabytes, cores = machine.memory() / 2**30, machine.cores()
        suitable = [option.source for option in candidates if option.gigabytes <= gigabytes and option.cores <= cores]
        return list(dict.fromkeys(filter(None, [self._chosen(), *suitable])))

    @staticmethod
    def on_hub(source: str) -> bool:
        """Tell whether a source is written as OWNER/REPOSITORY or OWNER/REPOSITORY/FILE.gguf."""
        return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*(?<!\.gguf)(/[\w./-]+\.gguf)?", source))

    def fetched(self, source: str) -> Path | None:
        """Return the file that an earlier run made of this hub source, if any. With it, a run needs no network."""
        with contextlib.suppress(OSError, ValueError):
            if (converted := self._converted(source)).is_file():
                return converted
            if (kept := Path(converted.with_suffix(".path").read_text(encoding="utf-8"))).is_file():
                return kept
        return None

    def default(self, candidates: Sequence[Candidate] = DEFAULTS) -> tuple[str, Path]:
        """Obtain the model that was chosen before, or else the first that suits this machine and is available."""
        for source in self.preferences(candidates):
            try:
                name, path = self.named(source)
            except CrewError as error:
                self._say(error.message, True)
                continue
            if self._chosen() != name:
                with contextlib.suppress(OSError):
                    self._folder.mkdir(parents=True, exist_ok=True)
                    (self._folder / "default.txt").write_text(f"{name}\n", encoding="utf-8")
            return name, path
        raise CrewError(
            "no key is set, and none of the default embedded models can be had",
            "set OPENAI_API_KEY, DEEPSEEK_API_KEY or DASHSCOPE_API_KEY, or give --model local:FILE.gguf",
        )

    def named(self, source: str) -> tuple[str, Path]:
        path = Path(source).expanduser()
        path = path.parent.resolve() / path.name  # Not the file itself: in the hub's cache, that is a link to a hash.
        if path.is_file():
            return str(path), path
        if path.is_dir():
            files = sorted(file for file in path.iterdir() if file.is_file())
            picked = _pick([file.name for file in files], source)
            if picked[0].endswith(".gguf"):
                return str(path), path / picked[0]
            state = digest(str(path), [(file.name, file.stat().st_size, file.stat().st_mtime) for file in files])
            return str(path), self._convert(path, self._converted(f"{path.name}-{state}"))
        if not self.on_hub(source):
            raise UsageError(f"there is no model at {source}", _HINT)
        return source, self.fetched(source) or self._from_hub(source)

    def _converted(self, name: str) -> Path:
        return self._folder / f"{name.replace('/', '--')}.{QUANTISATION}.gguf"

    def _from_hub(self, source: str) -> Path:
        import huggingface_hub as hub

        owner, name, *inside = source.split("/", 2)
        repository = f"{owner}/{name}"
        converted = self._converted(source)
        try:
            files = _parts(inside[0]) if inside else _pick(hub.list_repo_files(repository), source)
            missing = [file for file in files if not isinstance(hub.try_to_load_from_cache(repository, file), str)]
            if missing:
                size = sum(hub.get_hf_file_metadata(hub.hf_hub_url(repository, file)).size or 0 for file in missing)
                what = f"{repository} ({size / 1e9:.2f} GB) from the Hugging Face hub"
                if self._confirm and not self._confirm(f"Download {what}?"):
                    raise UsageError(f"{repository} was not downloaded, as you chose", "give another --model")
                self._say(f"downloading {what}, once. {_how_long(size, is_ready=files[0].endswith('.gguf'))}", False)
            paths = [
                Path(hub.hf_hub_download(repository, file, local_files_only=file not in missing)) for file in files
            ]
        except CrewError:
            raise
        except Exception as error:  # The hub's client raises those of whichever HTTP library it has.
            status = getattr(getattr(error, "response", None), "status_code", None)
            cause = f"the hub answered HTTP {status}" if status else (str(error) or repr(error)).splitlines()[0]
            raise CrewError(
                f"{repository} cannot be had: {cause}", f"check the name and the network; {_HINT}"
            ) from None
        if paths[0].suffix != ".gguf":
            return self._convert(paths[0].parent, converted)
        self._folder.mkdir(parents=True, exist_ok=True)
        converted.with_suffix(".path").write_text(str(paths[0]), encoding="utf-8")
        return paths[0]

    def _convert(self, checkpoint: Path, target: Path) -> Path:
        self._folder.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_suffix(".lock")):
            if not target.is_file():
                from .convert import convert

                self._say(f"converting the model to {QUANTISATION}, once: {target}", False)
                part = target.with_suffix(".part")
                try:
                    convert(checkpoint, part, QUANTISATION)
                    part.replace(target)
                finally:
                    part.unlink(missing_ok=True)
        return target


def _how_long(size: int, *, is_ready: bool) -> str:
    running = expected_time(size if is_ready else size * _SHARE_LEFT_BY_CONVERSION, machine.free_cores())
    return f"At 100 Mbit/s, that takes about {max(1, round(size * 8 / 100e6 / 60))} min. Then, {running}"


def _pick(files: Sequence[str], source: str) -> list[str]:
    """Pick the files that make one model: a GGUF file or its parts, or else a checkpoint to convert."""
    if ready := sorted(file for file in files if file.endswith(".gguf") and "mmproj" not in file):
        best = next((file for kind in _PREFERRED for file in ready if kind in file.lower()), ready[0])
        return _parts(best)
    if weights := sorted(file for file in files if re.fullmatch(r"model[\w-]*\.safetensors", file)):
        return [*(file for file in _CHECKPOINT_FILES if file in files), *weights]
    raise UsageError(f"{source} has neither a GGUF file nor safetensors weights", _HINT)


def _parts(file: str) -> list[str]:
    split = re.fullmatch(r"(.+)-\d{5}-of-(\d{5})\.gguf", file)
    return [f"{split[1]}-{n:05}-of-{split[2]}.gguf" for n in range(1, int(split[2]) + 1)] if split else [file]
