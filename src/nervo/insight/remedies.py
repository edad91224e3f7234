"""What to change for each fault, in the terms of each kind of model."""

from nervo.insight.subject import Subject
from nervo.insight.subjects import MLPSubject, PerceptronSubject, TableSubject

_ANY = {
    "vanishing_gradients": "Use relu with init='he', or fewer layers, or Residual blocks.",
    "exploding_gradients": "Start from smaller weights, as the default init does, and set clip_norm=1.",
    "saturation": "Start from small weights, as the default init does, standardise the inputs, or use relu.",
    "dead_units": "Start the biases at zero, lower the learning rate, or use leaky_relu.",
    "unscaled_inputs": "Standardise the inputs, as StandardScaler does, or use a table model, which does it.",
    "unscaled_targets": "Standardise y, as TransformedTargetRegressor can, or use TableRegressor.",
    "learning_rate_high": "Divide the optimizer's learning rate by 10 or more.",
    "learning_rate_low": "Multiply the optimizer's learning rate by 10 or more, or train for more epochs.",
    "overfitting": "Pass validation=0.2 to fit, which keeps the best epoch, or add Dropout or a penalty.",
    "underfitting": "Use more units or a weaker penalty, or train for longer.",
    "penalty_too_strong": "Divide the penalty's strength by 100.",
    "too_many_weights": "Use fewer units or more rows, or pass validation=0.2 to fit.",
    "wild_predictions": "Look there for a mistyped value, or an input far outside the training rows' range.",
    "no_gain_over_constant": "If nothing else is amiss, the inputs say too little: find other columns.",
    "no_gain_over_linear": "A linear model is simpler, and may be all that these data need.",
}
_BY_KIND: dict[type, dict[str, str]] = {
    MLPSubject: {
        "vanishing_gradients": "Use activation='relu', or fewer layers.",
        "exploding_gradients": "Standardise the inputs and lower learning_rate_init.",
        "saturation": "Standardise the inputs, lower learning_rate_init, or use activation='relu'.",
        "dead_units": "Lower learning_rate_init, or use activation='leaky_relu'.",
        "learning_rate_high": "Divide learning_rate_init by 10 or more.",
        "learning_rate_low": "Multiply learning_rate_init by 10 or more, or raise max_iter.",
        "overfitting": "Set early_stopping=True, or raise alpha or dropout.",
        "underfitting": "Enlarge hidden_layer_sizes, lower alpha, or raise max_iter.",
        "penalty_too_strong": "Divide alpha by 100.",
        "too_many_weights": "Shrink hidden_layer_sizes, find more rows, or set early_stopping=True.",
    },
    PerceptronSubject: {"underfitting": "Set pocket=True and raise max_updates, or use MLPClassifier."},
    TableSubject: dict.fromkeys(
        ("underfitting", "dead_units", "saturation", "vanishing_gradients", "exploding_gradients"),
        "Train with more effort, or with no time limit.",
    ),
}


def remedy(subject: Subject, code: str) -> str:
    return _BY_KIND.get(type(subject), {}).get(code, _ANY[code])
