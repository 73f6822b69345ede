"""How many seconds to wait, unless an option says otherwise."""

DEFAULT_TIMEOUT = 30.0
DEFAULT_DEPLOY_TIMEOUT = 120.0
