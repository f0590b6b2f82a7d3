"""The other policy, for score.py --validator textbook:validate"""

import regdiag


def validate(frame, formula, time=None):
    return regdiag.validate(frame, formula, time, config={"policy": {"name": "textbook"}})
