"""What ./run installs, and what it says where it cannot."""

import pytest
from mock_machine import STUDY_PACKAGES, Machine

APT = ("apt-get", "apt-cache", "dpkg-query")
PEERS = {"libopenblas-openmp-dev", "libdnnl-dev"}


def test_a_bare_machine_gets_what_the_study_needs_and_is_told(tmp_path):
    machine = Machine(tmp_path)
    result = machine.run()
    assert result.returncode == 0, result.stderr
    assert machine.apt_installed() == STUDY_PACKAGES
    (notice,) = [line for line in result.stderr.splitlines() if "Installing with apt" in line]
    assert set(notice.split(": ")[1].split()) == STUDY_PACKAGES
    assert (machine.checkout / "results/index.html").exists()


def test_only_what_is_missing_is_installed_and_only_once(tmp_path):
    machine = Machine(tmp_path, STUDY_PACKAGES - {"libcjson-dev"})
    machine.run()
    assert machine.apt_installed() == {"libcjson-dev"}
    assert machine.run().returncode == 0
    assert machine.calls("apt-get") == []


def test_the_tests_add_their_own_packages(tmp_path):
    machine = Machine(tmp_path, STUDY_PACKAGES)
    assert machine.run("test").returncode == 0
    assert {
        "libcmocka-dev",
        "python3-pytest",
        "python3-onnx",
        "parallel",
    } <= machine.apt_installed()


def test_training_needs_the_data_but_not_the_studys_packages(tmp_path):
    machine = Machine(tmp_path)
    assert machine.run("train", "--epochs", "1").returncode == 0
    assert "dataset-fashion-mnist" in machine.apt_installed()
    assert not machine.apt_installed() & {"g++", "python3-matplotlib", "likwid", *PEERS}
    assert machine.calls("convkit-train") == [["--epochs", "1"]]


@pytest.mark.parametrize("words", [["--data", "my data"], ["--data=my data"], ["--help"]])
def test_training_on_the_users_folder_installs_no_data(tmp_path, words):
    machine = Machine(tmp_path)
    assert machine.run("train", *words).returncode == 0
    assert "dataset-fashion-mnist" not in machine.apt_installed()
    assert machine.calls("convkit-train") == [words]


def test_a_user_installs_through_sudo(tmp_path):
    machine = Machine(tmp_path, STUDY_PACKAGES - {"meson"}, (*APT, "sudo"))
    assert machine.run(USER_ID="1000").returncode == 0
    assert any("install" in call and "meson" in call for call in machine.calls("sudo"))


@pytest.mark.parametrize("tools", [APT, (*APT, "sudo")], ids=["no sudo", "sudo refuses"])
def test_without_root_the_missing_packages_are_named(tmp_path, tools):
    machine = Machine(tmp_path, STUDY_PACKAGES - {"meson", "likwid"}, tools)
    result = machine.run(USER_ID="1000", SUDO_REFUSES="yes")
    assert result.returncode == 1
    assert "sudo apt-get install meson likwid\n" in result.stderr
    assert machine.calls("apt-get") == []


def test_without_root_the_study_goes_on_without_its_extras(tmp_path):
    result = Machine(tmp_path, STUDY_PACKAGES - {"likwid", "libdnnl-dev"}).run(USER_ID="1000")
    assert result.returncode == 0
    assert "Going on without libdnnl-dev likwid" in result.stderr


def test_an_extra_that_the_archive_lacks_does_not_block_the_rest(tmp_path):
    machine = Machine(tmp_path)
    result = machine.run(NOT_IN_ARCHIVE="likwid")
    assert result.returncode == 0
    assert machine.apt_installed() == STUDY_PACKAGES - {"likwid"}
    assert "Going on without likwid" in result.stderr


def test_a_failed_update_does_not_block_the_installation(tmp_path):
    assert Machine(tmp_path).run(APT_FAILS="update").returncode == 0


def test_a_failed_installation_shows_apts_words_and_the_packages(tmp_path):
    result = Machine(tmp_path, STUDY_PACKAGES - {"meson"}).run(APT_FAILS="install")
    assert result.returncode == 1
    assert "E: the archive is down" in result.stderr
    assert "sudo apt-get install meson\n" in result.stderr


def test_macos_is_told_homebrews_names(tmp_path):
    result = Machine(tmp_path, tools=()).run(SYSTEM="Darwin", USER_ID="501")
    assert result.returncode == 1
    assert "xcode-select --install" in result.stderr
    formulae = "meson ninja pkgconf google-benchmark cjson python libomp openblas onednn"
    assert f"brew install {formulae}\n" in result.stderr
    assert "/bin/activate\n    pip install matplotlib\n" in result.stderr


def test_on_macos_pytest_joins_matplotlib_in_an_environment(tmp_path):
    machine = Machine(tmp_path, STUDY_PACKAGES - PEERS, tools=())
    result = machine.run("test", SYSTEM="Darwin", USER_ID="501")
    assert result.returncode == 1
    assert "brew install cmocka python libomp openblas onednn\n" in result.stderr
    assert "pip install matplotlib jinja2 markdown-it-py pytest\n" in result.stderr


def test_macos_is_told_what_homebrew_lacks(tmp_path):
    result = Machine(tmp_path, tools=()).run("lint", SYSTEM="Darwin", USER_ID="501")
    assert "brew install git shellcheck python\n" in result.stderr
    assert "not from Homebrew, what Debian calls: clang-format-14 clang-tidy-14" in result.stderr


def test_what_homebrew_installed_is_found_where_it_keeps_it(tmp_path):
    machine = Machine(tmp_path, STUDY_PACKAGES - PEERS, tools=("brew", "micromamba"))
    prefix = tmp_path / "homebrew"
    kept = ["include/dnnl.h", "opt/libomp/include/omp.h", "opt/openblas/lib/pkgconfig/openblas.pc"]
    for name in kept:
        (prefix / name).parent.mkdir(parents=True)
        (prefix / name).touch()
    result = machine.run(SYSTEM="Darwin", USER_ID="501")
    assert result.returncode == 0
    assert "brew install" not in result.stderr
    assert machine.calls("micromamba") == []
    searched = set((tmp_path / "searched").read_text().replace(":", " ").split())
    wanted = {f"-I{prefix}/include", f"-L{prefix}/lib", f"{prefix}/opt/openblas/lib/pkgconfig"}
    assert searched >= wanted


def test_another_linux_is_told_debians_names(tmp_path):
    result = Machine(tmp_path, STUDY_PACKAGES - {"meson"}, tools=()).run()
    assert result.returncode == 1
    assert "what Debian calls: meson" in result.stderr


def test_training_on_another_system_asks_for_a_folder(tmp_path):
    result = Machine(tmp_path, tools=()).run("train", SYSTEM="Darwin")
    assert result.returncode == 2
    assert "--data FOLDER" in result.stderr


def test_peers_come_from_conda_forge_alone_and_once(tmp_path):
    machine = Machine(tmp_path, tools=(*APT, "micromamba"))
    assert machine.run().returncode == 0
    (call,) = machine.calls("micromamba")
    assert call[4:7] == ["--override-channels", "-c", "conda-forge"]
    assert f"-Dpeers_prefix={machine.checkout}/.cache/peers" in machine.calls("meson")[0]
    assert not machine.apt_installed() & PEERS
    machine.run()
    assert machine.calls("micromamba") == []


def test_when_conda_fails_the_systems_peers_serve_with_a_notice(tmp_path):
    machine = Machine(tmp_path, tools=(*APT, "micromamba"))
    result = machine.run(CONDA_FAILS="yes")
    assert result.returncode == 0
    assert "Using the system's oneDNN and OpenBLAS instead" in result.stderr
    assert machine.apt_installed() >= PEERS
    assert not (machine.checkout / ".cache/peers").exists()


def test_the_user_can_choose_the_peers(tmp_path):
    machine = Machine(tmp_path, STUDY_PACKAGES, (*APT, "micromamba"))
    (machine.elsewhere / "mine/include").mkdir(parents=True)
    machine.run(CONVKIT_PEERS="mine")
    assert f"-Dpeers_prefix={machine.elsewhere}/mine" in machine.calls("meson")[0]
    machine.run(CONVKIT_PEERS="system")
    assert not any("peers_prefix" in word for word in machine.calls("meson")[0])
    assert machine.calls("micromamba") == []
    result = machine.run(CONVKIT_PEERS="nowhere")
    assert result.returncode == 2
    assert "CONVKIT_PEERS (nowhere)" in result.stderr


def pip_installs(machine):
    return [call for call in machine.calls("python") if call[:3] == ["-m", "pip", "install"]]


def test_onnx_is_installed_for_a_model_alone_and_once(tmp_path):
    machine = Machine(tmp_path, {*STUDY_PACKAGES, "python3-ensurepip"})
    machine.run("vgg16", CONVKIT_PYTHON="")
    assert pip_installs(machine) == []
    result = machine.run("My Model.ONNX", CONVKIT_PYTHON="")
    assert result.returncode == 0
    assert "Installing from PyPI" in result.stderr
    assert len(pip_installs(machine)) == 1
    machine.run("other.onnx", CONVKIT_PYTHON="")
    assert pip_installs(machine) == []
    link = machine.checkout / "build/study/cli/convkit_python"
    assert link.resolve() == machine.checkout / ".cache/onnx"


@pytest.mark.parametrize("packages", ["onnx", "openvino"])
def test_a_user_without_onnx_runtime_gets_it_and_keeps_openvino(tmp_path, packages):
    own = {"python3-ensurepip", "python3-onnx.inliner", f"python3-{packages}"}
    machine = Machine(tmp_path, STUDY_PACKAGES | own)
    said = machine.run("model.onnx", CONVKIT_PYTHON="").stderr
    assert "onnxruntime" in said
    assert ("openvino" in said) == (packages == "openvino")
    link = machine.checkout / "build/study/cli/convkit_python"
    assert link.resolve() == machine.checkout / ".cache" / packages


def test_a_users_own_recent_onnx_and_runtime_serve(tmp_path):
    machine = Machine(tmp_path, {*STUDY_PACKAGES, "python3-onnx.inliner", "python3-onnxruntime"})
    assert machine.run("model.onnx", CONVKIT_PYTHON="").returncode == 0
    assert pip_installs(machine) == machine.calls("apt-get") == []


def test_when_pip_fails_the_systems_onnx_serves_with_a_notice(tmp_path):
    machine = Machine(tmp_path, {*STUDY_PACKAGES, "python3-ensurepip"})
    result = machine.run("model.onnx", CONVKIT_PYTHON="", PIP_FAILS="yes")
    assert result.returncode == 0
    assert "Using the system's onnx instead" in result.stderr
    assert machine.apt_installed() == {"python3-onnx"}
