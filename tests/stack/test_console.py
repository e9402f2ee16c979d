import re

import requests

from tests.support.commands import tables


def test_the_deployed_console_signs_in_shows_an_asset_and_saves_an_edit(stack):
    api, url = stack.api, stack.url
    api.load(tables("console.café"))
    page = f"/assets/{api.asset('console.café')['id']}"

    def send(method, path, **arguments):
        return requests.request(method, url + path, allow_redirects=False, timeout=60, **arguments)

    assert "/sign-in?next=" in send("GET", page).headers["Location"]
    signed_in = send("POST", "/sign-in", data={"key": stack.key})
    cookie = {"Cookie": signed_in.headers["Set-Cookie"].partition(";")[0]}
    assert "Overview" in send("GET", "/", headers=cookie).text
    form = send("GET", f"{page}?view=edit", headers=cookie).text
    assert "<h1>console.café</h1>" in form
    assert send("GET", "/static/console.css").headers["Content-Type"].startswith("text/css")

    csrf = re.search(r'name="csrf" value="(\w+)"', form)[1]
    assert send("POST", page, headers=cookie, data={"csrf": csrf, "tags": "thé"}).status_code == 303
    assert api.tags("console.café") == ["thé"]
