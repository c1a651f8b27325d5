"""How pip builds convkit: with meson-python, and one setting that pyproject.toml cannot express.

A wheel is tagged for Python's stable ABI, so that it serves later Pythons too. Free-threaded Python
is outside that ABI, and meson-python refuses to build there unless it is told to leave the tag off.
"""

import sysconfig
from collections.abc import Callable
from typing import Any

import mesonpy

Hook = Callable[..., str]


def for_this_python(build: Hook) -> Hook:
    def hook(
        folder: str, config_settings: dict[str, Any] | None = None, *more: Any, **named: Any
    ) -> str:
        settings = dict(config_settings or {})
        given = settings.get("setup-args", [])
        words = [given] if isinstance(given, str) else given
        settings["setup-args"] = ["-Dpython.allow_limited_api=false", *words]
        return build(folder, settings, *more, **named)

    return hook if sysconfig.get_config_var("Py_GIL_DISABLED") else build


build_sdist = for_this_python(mesonpy.build_sdist)
build_wheel = for_this_python(mesonpy.build_wheel)
build_editable = for_this_python(mesonpy.build_editable)
get_requires_for_build_sdist = mesonpy.get_requires_for_build_sdist
get_requires_for_build_wheel = mesonpy.get_requires_for_build_wheel
get_requires_for_build_editable = mesonpy.get_requires_for_build_editable
