"""The `prior` method: the ontology as a Gaussian prior over the classes, in a model that is solved and not trained."""
