"""Validates Shopify's export, of simulated menus of every kind, against Shopify's published schema.

npm pack @shopify/dev-mcp && tar xzf shopify-dev-mcp-*.tgz
python -m benchmarks.shopify_schema package/dist/data/admin_2026-10.json.gz
"""

import argparse
import gzip
import json
import sys
import tempfile
from pathlib import Path

import graphql

from liftworks.checkouts import shopify
from liftworks.checkouts.options import ExportOptions
from liftworks.checkouts.selection import Selection
from liftworks.tiers import AmountOff, FreeDelivery, percent_off

MENUS = {
    "amounts": (AmountOff(4000, 400), AmountOff(6000, 850)),
    "percentages": (percent_off(0, 500), percent_off(8000, 1250)),
    "delivery": (FreeDelivery(3500, 490),),
    "mixed": (FreeDelivery(3000, 490), AmountOff(6000, 600), percent_off(9000, 1000)),
}


def errors_in(request: dict, schema: graphql.GraphQLSchema) -> list[graphql.GraphQLError]:
    """In the query, where anything deprecated counts, and in its variables."""
    document = graphql.parse(request["query"])
    errors = graphql.validate(schema, document, [*graphql.specified_rules, graphql.NoDeprecatedCustomRule])
    declared = document.definitions[0].variable_definitions
    values = graphql.get_variable_values(schema, declared, request.get("variables", {}))
    return errors + (values if isinstance(values, list) else [])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("schema", type=Path, help="the gzipped introspection of the Admin API")
    schema = graphql.build_client_schema(json.loads(gzip.decompress(parser.parse_args().schema.read_bytes()))["data"])
    with tempfile.TemporaryDirectory() as folder:
        shopify.write(Path(folder), Selection(MENUS, simulated=True), ExportOptions(to="shopify"))
        export = json.loads(Path(folder, shopify.FILE).read_text())
    requests = [export["find"], export["end"], *(each for shop in export["shops"].values() for each in shop["create"])]
    errors = [error.message for request in requests for error in errors_in(request, schema)]
    print(*errors, f"{len(requests)} requests, {len(errors)} errors", sep="\n")

    requests[-1]["variables"]["discount"]["cap"] = 10
    if not errors_in(requests[-1], schema):
        sys.exit("A field that Shopify does not have was accepted, so this check shows nothing.")
    sys.exit(bool(errors))


if __name__ == "__main__":
    main()
