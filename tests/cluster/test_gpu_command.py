from tests.processes import ROOT, Command


def test_the_gpu_commands_checks_of_ray_pass_on_the_cpu():
    with Command("-m", "benchmarks.gpu", "ray", "--device", "cpu", cwd=ROOT) as command:
        assert command.process.wait(600) == 0
    assert command.output.count("| passed, within") == 4
