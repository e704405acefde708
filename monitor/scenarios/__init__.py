"""The synthetic data of `monitor demo`. Each module yields the files that the config `demo/NAME.toml` reads."""

from typing import Literal

Scenario = Literal["churn", "lending", "crm"]

DESCRIPTIONS: dict[Scenario, str] = {
    "churn": "A year of a churn model. Prices rise from June, and from September a new help desk keeps those who call.",
    "lending": (
        "Two years of three scorecards. For cards, utilisation has stopped predicting arrears. For loans, the "
        "probability of default was always too low, and fewer applicants are now approved."
    ),
    "crm": (
        "A year of a churn model that is retrained monthly and has a campaign, and of a four-class offer model that no "
        "longer finds the takers of TV."
    ),
}
