import json
import os
import shutil

import pytest
import requests

from jaxnmt.errors import UserError
from jaxnmt.server.access import Access
from jaxnmt.server.app import MAX_BODY_BYTES, MAX_TEXTS
from jaxnmt.server.batching import MAX_REQUEST_CHARACTERS

ENGLISH, GERMAN = "The house is small.", "Das Haus ist klein."
ASKED = {"q": ENGLISH, "source": "en", "target": "de"}


def post(url, status=200, **changes):
    response = requests.post(f"{url}translate", json=ASKED | changes)
    assert response.status_code == status, response.text
    return response.json()


def test_json_forms_and_query_strings_get_one_answer(serve):
    url = serve()
    multipart = {key: (None, value) for key, value in ASKED.items()}
    ways = {"json": ASKED}, {"data": ASKED}, {"params": ASKED}, {"files": multipart}
    for way in (*ways, {"data": json.dumps(ASKED)}):
        found = requests.post(f"{url}translate", **way).json()
        assert found == {"translatedText": GERMAN, "reasons": []}
    repeated = requests.post(f"{url}translate", data=ASKED | {"q": [ENGLISH, ""]}).json()
    assert repeated["translatedText"] == [GERMAN, ""]


def test_libretranslates_clients_work_unchanged(serve):
    from deep_translator import LibreTranslator
    from libretranslatepy import LibreTranslateAPI

    url = serve(Access("key", is_local=False))
    client = LibreTranslateAPI(url, "key")
    assert client.translate(ENGLISH, "en", "de") == GERMAN
    assert client.detect(GERMAN)[0]["language"] == "de"
    assert client.languages()[0] == {"code": "en", "name": "English", "targets": ["de"]}
    assert LibreTranslator("de", "en", "key", custom_url=url).translate(GERMAN) == ENGLISH
    # Weblate asks for the languages with no key, and then sends a list.
    assert [x["code"] for x in requests.get(f"{url}languages").json()] == ["en", "de"]
    assert post(url, q=[ENGLISH] * 2, api_key="key")["translatedText"] == [GERMAN] * 2


def test_each_text_has_its_own_language_alternatives_and_reasons(serve):
    url, texts = serve(), [ENGLISH, "Das Haus ist sehr klein.", "Nothing here gets translated."]
    found = post(url, q=texts, source="auto", target="deu_Latn", alternatives=1)
    assert [x["language"] for x in found["detectedLanguage"]] == ["en", "de", "en"]
    assert found["translatedText"] == [GERMAN, *texts[1:]]
    assert found["alternatives"][:2] == [[f"{GERMAN} ja"], []]
    assert found["reasons"] == [[], [], ["untranslated"]]
    assert len(post(url, alternatives=100)["alternatives"]) == 2


def test_text_keeps_its_lines_and_html_its_tags(serve):
    url = serve()
    assert post(url, q=" house and\r\n\r\nhouse\n")["translatedText"] == " Haus &\r\n\r\nHaus\n"
    link = "<a href=\"/house?a=1&b=2\" title='a > b'>"
    page = f"<p>The {link}house</a> and less <code class=x>is</code></p>\n<li>house</li>"
    found = post(url, q=page, format="html")["translatedText"]
    assert found.startswith(f"<p>Das {link}Haus</a> &amp; ") and "<i>" not in found
    assert found.endswith("<code class=x>is</code></p>\n<li>Haus</li>")


def test_a_bad_request_gets_an_error_that_names_its_cause(serve):
    url = serve()
    for changes, status, cause in (
        ({"q": None}, 400, "missing q parameter"),
        ({"q": [1]}, 400, "q:"),
        ({"q": "\ud83d"}, 400, "surrogate"),
        ({"target": "fr"}, 400, "fr is not supported"),
        ({"format": "pdf"}, 400, "format:"),
        ({"alternatives": -1}, 400, "alternatives:"),
        ({"q": "a" * (MAX_REQUEST_CHARACTERS + 1)}, 413, "in parts"),
        ({"q": [""] * (MAX_TEXTS + 1)}, 413, "in parts"),
    ):
        assert cause in post(url, status, **changes)["error"]
    for body in ("{", "[1]", b"{\xff}"):
        found = requests.post(f"{url}translate", body, headers={"Content-Type": "application/json"})
        assert (found.status_code, list(found.json())) == (400, ["error"])
    assert requests.post(f"{url}translate", iter([b"q" * MAX_BODY_BYTES, b"q"])).status_code == 413
    assert list(requests.get(f"{url}nothing").json()) == ["error"]


def test_a_failure_is_logged_without_the_text(serve, caplog):
    assert list(post(serve(answer={}.__getitem__), 500)) == ["error"]
    assert "KeyError" in caplog.text and "house" not in caplog.text


def test_other_sites_and_callers_without_the_key_are_refused(serve):
    def status(url, **headers):
        response = requests.post(f"{url}translate", ASKED, headers=headers)
        return response.status_code, response.headers.get("Access-Control-Allow-Origin")

    url, site = serve(), "https://example.org"
    assert status(url, Origin=url[:-1]) == (200, None)
    assert status(url, Origin=site) == status(url, Host="example.org") == (403, None)
    assert status(serve(Access.on("127.0.0.1", None, False, [f"{site}/"])), Origin=site)[1] == site
    url = serve(Access.on("127.0.0.1", "key", False, []))
    assert post(url, 403) == post(url, 403, api_key="é") == {"error": "Invalid API key"}


@pytest.mark.parametrize("address", ["0.0.0.0", "::", "192.0.2.1"])
def test_an_address_that_others_can_reach_needs_a_key_or_the_flag(address):
    with pytest.raises(UserError, match="JAXNMT_API_KEY"):
        Access.on(address, "", False, [])
    assert Access.on(address, None, True, []) == Access(None, [], is_local=False)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromedriver"), reason="no browser is installed")
def test_the_page_shows_a_translation_and_its_reasons_as_text(serve, monkeypatch):
    from selenium import webdriver
    from selenium.webdriver.support.wait import WebDriverWait

    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    options, url = webdriver.ChromeOptions(), serve(Access("key", is_local=False))
    flags = "headless disable-quic disable-background-networking disable-component-update"
    for flag in (*flags.split(), *["no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as page:

        def shown(name):
            return WebDriverWait(page, 60, 0.05).until(lambda _: page.find_element("id", name).text)

        page.get(url)
        assert "English to German" in shown("direction")
        text = "Nothing <img src=x onerror=alert(1)> here gets translated."
        page.find_element("id", "text").send_keys(text)
        assert shown("error") == "Invalid API key"
        page.find_element("id", "key").send_keys("key")
        assert shown("translation") == text
        assert shown("reasons") == "untranslated: the text is left untranslated"
        assert not page.find_elements("tag name", "img")
        page.get(f"{url}docs")
        WebDriverWait(page, 60, 0.05).until(lambda _: "/translate" in shown("swagger-ui"))
