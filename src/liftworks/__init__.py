"""Campaign menus that raise a marketplace's sales."""

from liftworks.environment import configure

# Prefect and MLflow read their environment as they are imported, and every liftworks module passes here first.
configure()
