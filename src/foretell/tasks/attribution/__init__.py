"""Why a forecast of an event is what it is, from counterfactual histories. It needs only a model's scores."""
