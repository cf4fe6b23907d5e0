"""MLflow's own app, as `orch ui` serves it: with a script in its page that keeps the user's changes to the views."""

from pathlib import Path
from typing import Any

_SCRIPT = "orch-views.js"


def create_app() -> Any:
    """Return the app. MLflow finds this function by the entry point `mlflow.app`."""
    from flask import Response
    from mlflow.server import app as pages
    from mlflow.server.fastapi_app import app

    def first_page() -> Response:
        page = Path(pages.static_folder, "index.html").read_text(encoding="utf-8")
        return Response(page.replace("<head>", f'<head><script src="{_SCRIPT}"></script>', 1), mimetype="text/html")

    def script() -> Response:
        return Response(Path(__file__).with_name("views.js").read_bytes(), mimetype="text/javascript")

    pages.view_functions["serve"] = first_page
    pages.add_url_rule(f"/{_SCRIPT}", view_func=script)
    return app
