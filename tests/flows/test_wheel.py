import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
FOLDERS = ("experiments", "flows", "models", "registry", "tasks")


def test_the_wheel_holds_every_module_the_templates_and_the_deployments(tmp_path):
    litter = shutil.ignore_patterns("__pycache__", "*.egg-info")
    for folder in ("src", *FOLDERS):
        shutil.copytree(ROOT / folder, tmp_path / folder, symlinks=True, ignore=litter)
    for file in ("pyproject.toml", "README.md", "prefect.yaml"):
        shutil.copy(ROOT / file, tmp_path)
    package = shutil.copytree(tmp_path / "src" / "liftworks", tmp_path / "expected" / "liftworks")  # links followed
    expected = {file.relative_to(package.parent).as_posix() for file in package.rglob("*") if file.is_file()}

    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation"], cwd=tmp_path, check=True)
    (built,) = (tmp_path / "dist").iterdir()
    with zipfile.ZipFile(built) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("liftworks/")} == expected
        assert wheel.read("liftworks/prefect.yaml") == (ROOT / "prefect.yaml").read_bytes()
