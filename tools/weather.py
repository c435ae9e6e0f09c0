"""The weather, from Open-Meteo."""

from typing import Annotated, Any

from pydantic import Field

from crewboard import Mistake, tool

from ._network import download_json

# WMO weather codes.
_SKIES = {
    "clear": (0,),
    "mainly clear": (1,),
    "partly cloudy": (2,),
    "overcast": (3,),
    "fog": (45, 48),
    "drizzle": (51, 53, 55),
    "freezing rain": (56, 57, 66, 67),
    "rain": (61, 63),
    "heavy rain": (65,),
    "snow": (71, 73, 75, 77),
    "rain showers": (80, 81, 82),
    "snow showers": (85, 86),
    "thunderstorm": (95, 96, 99),
}
_NOW = ("weather_code", "temperature_2m", "relative_humidity_2m", "wind_speed_10m")
_DAILY = ("weather_code", "temperature_2m_min", "temperature_2m_max", "precipitation_sum")


@tool(group="web")
def weather(
    place: str,
    days: Annotated[int, Field(ge=1, le=16)] = 3,
    *,
    endpoint: str = "https://api.open-meteo.com/v1/forecast",
    geocoding: str = "https://geocoding-api.open-meteo.com/v1/search",
) -> str:
    """The weather now and for the next days in a town, such as `Paris` or `Paris, Texas`. Not for past weather."""
    town = _locate(place, geocoding)
    answer = download_json(
        endpoint,
        {"latitude": town["latitude"], "longitude": town["longitude"], "timezone": "auto", "forecast_days": days}
        | {"current": ",".join(_NOW), "daily": ",".join(_DAILY)},
    )
    code, degrees, humidity, wind = (answer["current"][name] for name in _NOW)
    lines = [
        f"{', '.join(town[part] for part in ('name', 'admin1', 'country') if town.get(part))} (data: Open-Meteo)",
        f"now: {_sky(code)}, {degrees} °C, humidity {humidity}%, wind {wind} km/h",
    ]
    for day, code, low, high, rain in zip(*(answer["daily"][name] for name in ("time", *_DAILY)), strict=True):
        lines.append(f"{day}: {_sky(code)}, {low} to {high} °C, precipitation {rain} mm")
    return "\n".join(lines)


def _locate(place: str, geocoding: str) -> dict[str, Any]:
    # The service looks up a bare name, so a region or a country only chooses among its answers.
    name, *regions = (part.strip() for part in place.split(","))
    towns: list[dict[str, Any]] = download_json(geocoding, {"name": name, "count": 10}).get("results") or []
    if not towns:
        raise Mistake(f"no place called {name!r} was found. Try its English name, or a larger town nearby.")
    wanted = {region.lower() for region in regions}
    fields = ("admin1", "country", "country_code")
    return max(towns, key=lambda town: sum(str(town.get(field)).lower() in wanted for field in fields))


def _sky(code: int | None) -> str:
    return next((sky for sky, codes in _SKIES.items() if code in codes), "unknown sky")
