"""Why a model trained as it did, and why it gave an answer. Models reach it through `Inspectable`."""
