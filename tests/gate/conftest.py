import pytest


@pytest.fixture
def deployment():
    """Its container begins on line 11, and its limit is on line 15."""

    def text(name="api", memory="memory: 64Mi", metadata=""):
        return (
            f"apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: {name}{metadata}}}\nspec:\n"
            "  selector: {matchLabels: {app: a}}\n  template:\n    metadata:\n      labels: {app: a}\n"
            "    spec:\n      containers:\n        - name: app\n          image: app\n"
            f"          resources:\n            limits:\n              {memory}\n              cpu: 1\n"
        )

    return text
