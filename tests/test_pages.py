"""The results pages by themselves, as beside a team's server: what each route refuses, and what it serves."""

import io
import os
import re
import shutil
import socket
import subprocess

import httpx
import pandas as pd
import pyarrow as pa
import pytest
from conftest import ROOT, STRATCORE
from s3_server import free_ports

from stratcore import flows
from stratcore.flows.serving.links import page_of, store_key
from stratcore.flows.serving.pages.access import Access
from stratcore.flows.serving.pages.app import _pages
from stratcore.reports.spreadsheets import _inert
from stratcore.store.versions import History

PUBLIC = "https://results.example/team"
ROUTES = [(sorted(route.methods)[0], route.path) for route in _pages(["store"], Access("", ""), "").routes]


@pytest.fixture(scope="module")
def site(tmp_path_factory, prefect_server):
    folder, (port,) = tmp_path_factory.mktemp("pages"), free_ports(1)
    shutil.copytree(ROOT / "tests/stores/format-1", folder / "store", symlinks=True)
    shutil.copytree(folder / "store/cities", folder / "outside", symlinks=True)
    env = os.environ | prefect_server.client_settings | {"STRATCORE_RESULTS_URL": PUBLIC}
    words = [STRATCORE, "pages", "--port", str(port)]
    with subprocess.Popen(words, cwd=folder, env=env, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline().startswith("Results: ")
        password = env["PREFECT_API_AUTH_STRING"]
        with httpx.Client(
            base_url=f"http://127.0.0.1:{port}/team", auth=tuple(password.split(":")), timeout=60
        ) as site:
            site.store, site.key, site.password = folder / "store", store_key(folder / "store"), password
            yield site
        process.terminate()


@pytest.mark.parametrize(("method", "route"), ROUTES)
def test_every_route_refuses_a_stranger_and_another_site(site, method, route):
    path = route.format(store=site.key, name="cities", version="v0001", file="strata.csv")
    for auth in (None, ("stratcore", "wrong")):
        refused = site.request(method, path, auth=auth)
        assert refused.status_code == 401 and "Moscow" not in refused.text
    for headers in [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "null"},
        {"Host": "elsewhere.example"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "script"},
    ]:
        assert site.request(method, path, headers=headers).status_code == 403
    assert History(site.store, "cities").latest().number == 2


@pytest.mark.parametrize(
    "path",
    [
        "/KEY/%2e%2e/outside",
        "/KEY/..%2foutside/v0001/strata.csv",
        "/KEY/cities/..%2f..%2foutside%2fv0001/strata.csv",
        "/KEY/cities/v0001/..%2fv0002%2fstrata.parquet",
        "/KEY/cities/v0001/%2e%2e",
        "/KEY/cities/rejected/validation.parquet",
        "/KEY/.uploads",
        "/KEY/cities%00/v0001",
        "/outside/cities/v0001",
    ],
)
def test_nothing_outside_the_store_is_served(site, path):
    assert site.get(path.replace("KEY", site.key)).status_code == 404


def test_a_link_out_of_the_store_is_not_followed_to_its_content(site):
    shutil.copytree(site.store / "cities/v0001", site.store / "linked/v0001")
    (table := site.store / "linked/v0001/strata.parquet").unlink()
    table.symlink_to(ROOT / "README.md")
    refused = site.get(f"/{site.key}/linked/v0001/strata.parquet")
    assert refused.status_code == 409 and "changed or damaged" in refused.text


@pytest.mark.parametrize("name", ["cities", "mite"])
def test_every_table_of_format_1_downloads(site, name):
    version, links = History(site.store, name).latest(), site.get(f"/{site.key}/{name}/latest").text
    tables = re.findall(r'href="/team([^"]+)/(\w+)\.csv"', links)
    tables = [own for own in tables if own[1] != "export"]
    assert len(tables) == sum(file.endswith(".parquet") for file in version.file_names)
    for folder, table in tables:
        found, stored = pd.read_csv(io.BytesIO(site.get(f"{folder}/{table}.csv").content)), version.table(table)
        assert list(found) == list(stored) and len(found) == len(stored)
        for column in stored.select_dtypes("float"):
            assert found[column].tolist() == pytest.approx(stored[column].tolist(), nan_ok=True)


def test_only_formulas_are_changed_in_a_csv():
    formulas, plain = ["=1+1", "+a", "-2+3", "@x", " =1", "\t1", "\r1"], ["-5", "a=b", "007", "-0.5"]
    changed = _inert(pa.array([*formulas, *plain, None])).to_pylist()
    assert changed == [*(f"'{text}" for text in formulas), *plain, None]
    assert _inert(pa.array(["x;=1", "x\r=1", "a; b"])).to_pylist() == ["x;'=1", "x\r'=1", "a; b"]


def test_an_uploads_name_chooses_no_path_and_replaces_nothing(site):
    before = set(site.store.parent.rglob("*"))
    for number, name in enumerate(["../../evil.csv", "evil.csv", "..", "<b>*${X}.csv", "é" * 400]):
        assert site.post("/upload", files={"files": (name, str(number))}).status_code == 303
    added = [path for path in set(site.store.parent.rglob("*")) - before if path.is_file()]
    assert sorted(path.read_text() for path in added) == list("01234")
    assert {path.parents[1] for path in added} == {site.store / ".uploads"}


def test_a_large_upload_is_refused_before_it_is_sent(site):
    request = site.auth._auth_header
    with socket.create_connection(("127.0.0.1", site.base_url.port)) as connection:
        head = f"POST /team/upload HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: {request}\r\n"
        connection.sendall(f"{head}Content-Length: 2000000000\r\n\r\n".encode())
        assert b" 413 " in connection.recv(100)
    assert site.post("/upload", content=iter([b"no length"])).status_code == 411


def test_a_login_behind_the_proxy_lasts_and_leads_only_to_these_pages(site):
    proxied = {"Host": "results.example", "Origin": "https://results.example"}
    for then, led_to in [("/team/x/cities", "/team/x/cities"), ("//elsewhere.example", "/team/")]:
        done = site.post("/login", data={"password": site.password, "then": then}, headers=proxied, auth=None)
        assert done.headers["location"] == led_to
    site.cookies.clear()
    cookie = done.headers["set-cookie"].partition(";")[0]
    assert site.get("/", headers={"Cookie": cookie}, auth=None).status_code == 200
    assert site.get("/", headers={"Cookie": cookie.replace("=", "=9")}, auth=None).status_code == 401


def test_the_setting_gives_the_links_their_address(site, monkeypatch, tmp_path):
    version = flows.stratify(ROOT / "data/cities.csv", store=site.store, name="Städte 1", bootstrap=0).path
    monkeypatch.setenv("STRATCORE_HOME", str(tmp_path))  # so the server counts as a team's
    assert page_of(version) == ""
    monkeypatch.setenv("STRATCORE_RESULTS_URL", PUBLIC)
    assert "<h1>Städte 1 v0001</h1>" in site.get(page_of(version).removeprefix(PUBLIC)).text
