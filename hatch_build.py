"""Compiles the hot modules with Cython: those that have a `.pxd` file of declarations.

If that fails, as it does without a C compiler, the same modules are installed as Python.
"""

import os
import shutil
import sysconfig
import tempfile
import zlib
from importlib import metadata
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SUFFIX = sysconfig.get_config_var("EXT_SUFFIX")
DIRECTIVES = {
    "language_level": 3,
    "annotation_typing": False,  # the annotations are for mypy, and C types are in the .pxd files
    "auto_pickle": False,
    "nonecheck": True,  # None in place of a typed object raises, as it does in Python
}


def hot_modules():
    return [path.with_suffix(".py") for path in sorted(Path("unified").rglob("*.pxd"))]


def compile_modules(folder):
    """Compile all hot modules in a folder. Return the libraries, by their places in the package."""
    import numpy as np
    from Cython.Build import cythonize
    from setuptools import Distribution, Extension

    flags = [] if os.name == "nt" else ["-O2", "-ftree-vectorize", "-g0", "-w"]
    options = {"extra_compile_args": flags, "include_dirs": [np.get_include()]}
    extensions = [
        Extension(".".join(path.with_suffix("").parts), [str(path)], **options)
        for path in hot_modules()
    ]
    extensions = cythonize(
        extensions, build_dir=str(folder / "c"), compiler_directives=DIRECTIVES, quiet=True
    )
    command = Distribution({"ext_modules": extensions}).get_command_obj("build_ext")
    command.build_lib, command.build_temp = str(folder / "lib"), str(folder / "objects")
    command.parallel = os.cpu_count()
    command.ensure_finalized()
    command.run()
    places = [path.with_suffix(SUFFIX) for path in hot_modules()]
    return {place: folder / "lib" / place for place in places}


def compile_in_place():
    """Put the libraries beside their sources. Only what has changed is compiled again."""
    # The modules call each other in C, so it is all of them or none.
    for path in Path("unified").rglob(f"*{SUFFIX}"):
        path.unlink()
    tools = [SUFFIX, *map(metadata.version, ["cython", "numpy"]), Path(__file__).read_text("utf-8")]
    folder = Path("build", f"{zlib.crc32(str(tools).encode()):x}")
    for place, library in compile_modules(folder).items():
        shutil.copy(library, place)


class CompileHook(BuildHookInterface):
    def initialize(self, version, build_data):
        self._folder = tempfile.TemporaryDirectory()
        try:
            if version == "editable":
                compile_in_place()
                return
            libraries = compile_modules(Path(self._folder.name))
        except Exception as error:
            self.app.display_warning(f"The core is not compiled, and will run as Python: {error}")
            return
        build_data["force_include"] |= {str(x): place.as_posix() for place, x in libraries.items()}
        build_data.update(pure_python=False, infer_tag=True)

    def finalize(self, version, build_data, artifact_path):
        self._folder.cleanup()


if __name__ == "__main__":
    compile_in_place()
