"""The client that chat completions and Responses share."""

import openai
import openai.resources  # The client would import these at its first call, which would hold up the event loop.

from ..routes import Route
from .endpoint import Endpoint
from .http import client_for


class OpenAIEndpoint(Endpoint):
    sdk = openai
    client: openai.AsyncOpenAI

    def __init__(self, route: Route) -> None:
        super().__init__(route, ("OpenAI-Organization", "OpenAI-Project"))
        http = client_for(route.url)
        self.client = openai.AsyncOpenAI(
            base_url=route.url,
            api_key=route.key or "none",
            max_retries=0,
            timeout=http.timeout,  # type: ignore[arg-type]  # The SDK takes httpx2's types, but names only httpx's.
            http_client=http,  # type: ignore[arg-type]
        )
