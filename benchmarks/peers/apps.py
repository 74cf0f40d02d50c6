"""The usual way to serve a scikit-learn stack, and a route with no model as the ceiling."""

import os

import joblib
import pandas as pd
from fastapi import FastAPI
from pydantic import BaseModel


class TrainingData(BaseModel):
    rows: list[dict]


def scikit_learn():
    app, model = FastAPI(), joblib.load(os.environ["PEER_MODEL"])

    @app.post("/predict")
    def predict(request: TrainingData):
        return {"probabilities": model.predict_proba(pd.DataFrame(request.rows)).tolist()}

    return app


def bare():
    async def app(scope, receive, send):
        if scope["type"] == "http":
            TrainingData.model_validate_json((await receive())["body"])
            headers = [(b"content-length", b"2")]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
            await send({"type": "http.response.body", "body": b"{}"})

    return app
