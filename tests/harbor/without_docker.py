"""Lets real Harbor run where there is no container engine and no model."""

import asyncio
import shutil
import tempfile
from pathlib import Path

from harbor.agents.base import BaseAgent
from harbor.agents.capabilities import AgentCapabilities
from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.environments.capabilities import EnvironmentCapabilities


class Bubblewrap(BaseEnvironment):
    @staticmethod
    def type():
        return "bubblewrap"

    @property
    def capabilities(self):
        return EnvironmentCapabilities()

    def _validate_definition(self):
        """Any task will do, since its Dockerfile is not built."""

    async def start(self, force_build):
        self.root = Path(tempfile.mkdtemp())
        for folder in ["app", "tmp", "logs/agent", "logs/verifier", "logs/artifacts"]:
            (self.root / folder).mkdir(parents=True)
        for link in ["bin", "sbin", "lib", "lib64"]:
            (self.root / link).symlink_to(f"usr/{link}")

    async def stop(self, delete):
        shutil.rmtree(self.root)

    def on_host(self, path):
        return self.root / str(path).lstrip("/")

    async def upload_file(self, source_path, target_path):
        self.on_host(target_path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source_path, self.on_host(target_path))

    async def upload_dir(self, source_dir, target_dir):
        shutil.copytree(source_dir, self.on_host(target_dir), dirs_exist_ok=True)

    async def download_file(self, source_path, target_path):
        shutil.copy(self.on_host(source_path), target_path)

    async def download_dir(self, source_dir, target_dir):
        shutil.copytree(self.on_host(source_dir), target_dir, dirs_exist_ok=True)

    async def exec(self, command, cwd=None, env=None, timeout_sec=None, user=None):
        process = await asyncio.create_subprocess_exec(
            shutil.which("bwrap"),
            *["--bind", self.root, "/", "--ro-bind", "/usr", "/usr", "--ro-bind", "/etc", "/etc"],
            *["--proc", "/proc", "--dev", "/dev", "--unshare-all", "--die-with-parent"],
            *["--chdir", cwd or "/app", "bash", "-c", command],
            env={"PATH": "/usr/bin:/bin", "HOME": "/tmp", **(self._merge_env(env) or {})},
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        try:
            stdout, stderr = await asyncio.wait_for(process.communicate(), timeout_sec or 300)
        except (asyncio.CancelledError, TimeoutError):
            process.kill()
            raise
        return ExecResult(
            stdout=stdout.decode(), stderr=stderr.decode(), return_code=process.returncode
        )


class Copier(BaseAgent):
    """Answers with the skill's text and its model's id, and reports a cost."""

    capabilities = AgentCapabilities(skills=True)

    @staticmethod
    def name():
        return "copier"

    def version(self):
        return "1"

    async def setup(self, environment):
        """There is nothing to install."""

    async def run(self, instruction, environment, context):
        copy = f"cat {self.skills_dir}/*/SKILL.md > answer; echo {self.model_name} >> answer"
        await environment.exec(copy)
        context.cost_usd, context.n_input_tokens, context.n_output_tokens = 0.25, 7, 3
