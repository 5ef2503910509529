"""Rewrites dify_workflows/ from the default prompts and settings, whatever is set up here."""

from services.dify.export import export_workflows
from services.prompts import DEFAULTS
from services.settings import APP_ROOT, Settings

for name, text in export_workflows(Settings.model_validate({}), DEFAULTS).items():
    (APP_ROOT / "dify_workflows" / name).write_text(text, encoding="utf-8", newline="\n")
