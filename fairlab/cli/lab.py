"""Starting JupyterLab with the lessons, and with the settings that the widgets need."""

import os
import shutil
from pathlib import Path

from fairlab._utils.limits import LARGE_MESSAGES, limit


def offer_lessons(folder: Path) -> None:
    """Copy the lessons that `folder` lacks. Those that it has may hold the user's edits, and stay as they are."""
    package = Path(__file__).parents[1]
    # A wheel carries the lessons inside the package; a checkout has them beside it.
    lessons = package / "lessons" if (package / "lessons").is_dir() else package.parent / "notebooks"
    folder.mkdir(parents=True, exist_ok=True)
    for lesson in lessons.glob("[0-9][0-9]-*.ipynb"):
        if not (folder / lesson.name).exists():
            shutil.copyfile(lesson, folder / lesson.name)


def start(folder: Path, jupyter_options: list[str]) -> None:
    """Run JupyterLab in `folder` until interrupted."""
    from jupyterlab.labapp import LabApp

    offer_lessons(folder / "fairlab-lessons")
    print(f"The lessons are in {(folder / 'fairlab-lessons').resolve()}", flush=True)
    os.environ[LARGE_MESSAGES] = "1"
    # The folder turns off a prompt for news, which would cover part of the workbench.
    configs = [os.environ.get("JUPYTER_CONFIG_PATH"), str(Path(__file__).with_name("jupyter"))]
    os.environ["JUPYTER_CONFIG_PATH"] = os.pathsep.join(filter(None, configs))
    settings = {"websocket_max_message_size": 2 * limit("upload_mb") * 10**6}
    LabApp.launch_instance(
        [
            f"--ServerApp.root_dir={folder.resolve()}",
            f"--ServerApp.tornado_settings={settings}",
            # Left alone, JupyterLab asks outside servers for news, updates and extensions.
            "--LabApp.news_url=None",
            "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
            "--LabApp.extension_manager=readonly",
            *jupyter_options,
        ]
    )
