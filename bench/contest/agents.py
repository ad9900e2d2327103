"""How each agent is installed, started and told to run a command."""

import json
import subprocess
from abc import ABC, abstractmethod
from pathlib import Path

from scripted import Call

from .process import Failed, Launch, run

KEY = "dummy-key-for-the-scripted-model"
PACKAGES = ["@openai/codex@0.177", "@anthropic-ai/claude-code@2.1"]


class Agent(ABC):
    def __init__(self, name: str, executable: Path, installed: Path, home: Path) -> None:
        self.name, self.executable, self.installed, self.home = name, str(executable), installed, home
        home.mkdir(parents=True)

    @abstractmethod
    def launch(self, origin: str, tools: bool) -> Launch:
        """A run against the model at `origin`. Without `tools` it need not make its sandbox ready."""

    @abstractmethod
    def call(self, call_id: str, line: str) -> Call:
        """The tool call that runs a shell line, and waits for it."""

    def version(self) -> str:
        words = run(Launch([self.executable, "--version"]), self.home, self.home).output.split()
        return next((word for word in words if word[0].isdigit()), "unknown")

    def installed_bytes(self) -> int:
        """Hard links count once."""
        files = (path.stat() for path in [self.installed, *self.installed.rglob("*")] if path.is_file())
        return sum({file.st_ino: file.st_size for file in files}.values())


class Rune(Agent):
    def __init__(self, name: str, executable: Path, home: Path, namespaces: bool) -> None:
        super().__init__(name if namespaces else f"{name}, no namespaces", executable, executable, home)
        self.namespaces = namespaces

    def command(self, origin: str, *arguments: str) -> Launch:
        env = {"RUNE_API_KEY": KEY, "RUNE_BASE_URL": f"{origin}/v1", "RUNE_MODEL": "scripted"}
        return Launch([self.executable, *arguments], env, self.namespaces)

    def launch(self, origin: str, tools: bool) -> Launch:
        policy = ["-M", "--allow-command", "*", "--allow-domain", "example.com", "--timeout-secs", "100"]
        return self.command(origin, "--json", *(policy if tools else []))

    def call(self, call_id: str, line: str) -> Call:
        return Call(call_id, "execute_cmd", {"cmd": line})

    def require_namespaces_as_named(self) -> None:
        doctor = Launch([self.executable, "doctor", "--json"], namespaces=self.namespaces)
        checks = json.loads(run(doctor, self.home, self.home).output)["checks"]
        if {check["name"]: check["available"] for check in checks}["namespaces"] != self.namespaces:
            raise Failed(f"it {'lacks' if self.namespaces else 'has'} namespaces")


class Codex(Agent):
    def __init__(self, modules: Path, home: Path) -> None:
        executable = find(modules, "@openai/codex-linux-*/vendor/*/bin/codex")
        super().__init__("Codex CLI", executable, modules / "@openai", home)

    def launch(self, origin: str, tools: bool) -> Launch:
        settings = [
            'model = "scripted"',
            'model_provider = "scripted"',
            'approval_policy = "never"',
            "analytics.enabled = false",
            "features.plugins = false",
            f'model_providers.scripted = {{ name = "Scripted", base_url = "{origin}/v1", env_key = "API_KEY" }}',
        ]
        (self.home / ".codex").mkdir(exist_ok=True)
        (self.home / ".codex/config.toml").write_text("\n".join(settings))
        flags = ["--json", "--ephemeral", "--skip-git-repo-check", "--sandbox", "workspace-write"]
        return Launch([self.executable, "exec", *flags], {"API_KEY": KEY})

    def call(self, call_id: str, line: str) -> Call:
        return Call(call_id, "exec_command", {"cmd": line, "login": False, "yield_time_ms": 30_000})


class Claude(Agent):
    def __init__(self, modules: Path, home: Path) -> None:
        executable = find(modules, "@anthropic-ai/claude-code-linux-*/claude")
        super().__init__("Claude Code", executable, modules / "@anthropic-ai", home)

    def launch(self, origin: str, tools: bool) -> Launch:
        sandbox = {"enabled": True, "failIfUnavailable": True, "allowUnsandboxedCommands": False}
        flags = ["--output-format", "json", "--no-session-persistence", "--allowedTools", "Bash"]
        env = {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": origin, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        settings = ["--settings", json.dumps({"sandbox": sandbox})] if tools else []
        return Launch([self.executable, "--print", *settings, *flags], env)

    def call(self, call_id: str, line: str) -> Call:
        return Call(call_id, "Bash", {"command": line})


def find(modules: Path, pattern: str) -> Path:
    if not (found := sorted(modules.glob(pattern))):
        raise OSError(f"{modules} has no {pattern}")
    return found[0]


def install_rivals(folder: Path) -> None:
    """With no install scripts, so that none of their code runs while there is a network."""
    folder.mkdir(parents=True, exist_ok=True)
    flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--prefix", str(folder)]
    subprocess.run(["npm", "install", *flags, *PACKAGES], check=True, stdout=2)
