"""A download is whole or refused, ends in time, and leaves no secret behind."""

import gzip
import time
from email.utils import formatdate

import pytest
from conftest import ROOT, command
from hypothesis import given, settings
from hypothesis import strategies as st
from web import files_holding, reply, web_server

import stratcore
from stratcore import InputError
from stratcore.addresses import masked, without_secrets
from stratcore.errors import TransientError
from stratcore.flows.jobs import job_for
from stratcore.flows.serving.deployments import register_all
from stratcore.flows.serving.job_files import Entry

JOURNALS = (ROOT / "data/economics_journals.csv").read_bytes()
CUT = JOURNALS[: JOURNALS.index(b"\n", len(JOURNALS) * 9 // 10) + 1]


def read_from(answer):
    with web_server(answer) as site:
        return stratcore.read_table(f"http://{site.address}/t.csv")


@pytest.mark.parametrize(
    ("body", "status", "headers"),
    [
        (CUT, 206, {}),
        (CUT, 200, {"Content-Length": len(JOURNALS)}),
        (b"%x\r\n%s\r\n" % (len(CUT), CUT), 200, {"Transfer-Encoding": "chunked"}),
        (gzip.compress(JOURNALS)[:-200], 200, {"Content-Encoding": "gzip"}),
    ],
    ids=["206", "short of its length", "no last chunk", "gzip with no end"],
)
def test_a_download_that_is_known_to_be_partial_is_refused(body, status, headers):
    with pytest.raises(TransientError, match=r"only a part|fetched whole|cut-off"):
        read_from(lambda request: reply(request, body, status, headers))


def test_a_download_that_may_be_partial_is_held(run):
    bodies = [JOURNALS, CUT[:-2], gzip.compress(JOURNALS, mtime=1)]

    def answer(request):
        reply(request, bodies.pop(0), headers={} if bodies else {"Content-Encoding": "gzip"})

    with web_server(answer) as site:
        options = {"file": f"http://{site.address}/t.csv", "criteria": ["citations", "pages"], "bootstrap": 0}
        whole, cut, packed = (run("stratify", **options).manifest for _ in range(3))
    assert "may be cut off" in cut["held_because"] and not packed["held"] and packed["inputs"] == whole["inputs"]


@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\nSlow: ", b"HTTP/1.0 200 OK\r\n\r\n"], ids=["headers", "body"])
def test_a_server_that_trickles_meets_the_deadline(monkeypatch, start):
    def trickle(request):
        request.wfile.write(start)
        while request.wfile.write(b"x"):
            time.sleep(0.05)

    monkeypatch.setenv("STRATCORE_DOWNLOAD_SECONDS", "0.5")
    with pytest.raises(InputError, match=r"did not arrive within 0\.5 s") as refused:
        read_from(trickle)
    assert not isinstance(refused.value, TransientError)


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(as_date):
    opens = int(time.time()) + 2

    def answer(request):
        wait = formatdate(opens, usegmt=True) if as_date else 2
        early.append(time.time() < opens)
        reply(request, *([b"", 429, {"Retry-After": wait}] if len(early) == 1 else [JOURNALS]))

    early = []
    assert len(read_from(answer)) == 180 and early[1:] == [False]


@pytest.mark.parametrize(
    ("status", "headers", "message"),
    [(503, {"Retry-After": 3600}, "asks for a wait of 3,600 s"), (200, {"Content-Length": 10**11}, "limit of 4 GB")],
)
def test_what_the_headers_rule_out_is_not_waited_for(status, headers, message):
    with pytest.raises(InputError, match=message) as refused:
        read_from(lambda request: reply(request, b"", status, headers))
    assert not isinstance(refused.value, TransientError)


@pytest.mark.parametrize("address", ["ftp://ann:hush@127.0.0.1/t.csv", "gs://bucket/t.csv?key=hush", "${WHERE}"])
def test_no_other_scheme_is_read(address, monkeypatch):
    monkeypatch.setenv("WHERE", "/etc/hush")
    with pytest.raises(InputError, match="must start with") as refused:
        stratcore.read_table(address)
    assert "hush" not in str(refused.value)


def test_a_command_stores_no_secret_and_ignores_a_socks_proxy(tmp_path):
    env = {"STRATCORE_HOME": str(tmp_path / "home"), "KEY": "key/in&variable", "ALL_PROXY": "socks://127.0.0.1:9"}
    with web_server(lambda request: reply(request, JOURNALS, 200 if "t.csv" in request.path else 404)) as site:
        jobs = {"a": "t.csv?token=token-in-file", "b": "gone.csv?token=token-in-file", "c": "t.csv?token=${KEY}"}
        lines = "[[job]]\nname = '{}'\nflow = 'stratify'\nbootstrap = 0\nfile = 'http://ann:pass-in-file@{}/{}'\n"
        (tmp_path / "jobs.toml").write_text("".join(lines.format(key, site.address, end) for key, end in jobs.items()))
        done = command("run", "jobs.toml", "--verbose", cwd=tmp_path, env=env)
    (tmp_path / "printed").write_text(done.stdout + done.stderr)
    assert done.stdout.count("Published: ") == 2 and "gone.csv answered 404" in done.stderr
    assert {each.login for each in site.requests} == {"ann:pass-in-file"}
    assert site.requests[-1].path == "/t.csv?token=key%2Fin%26variable"
    assert files_holding(tmp_path / "home", "/t.csv?***")
    assert files_holding(tmp_path, "pass-in-file", "token-in-file", "key/in", "key%2Fin") == [tmp_path / "jobs.toml"]


def test_an_address_can_be_a_variable_or_have_one_as_its_password(monkeypatch):
    with web_server(lambda request: reply(request, JOURNALS)) as site:
        monkeypatch.setenv("WHERE", f"http://{site.address}/t.csv?a=1&b=2")
        monkeypatch.setenv("WORD", "p@ss/w:rd#?")
        for address in ("${WHERE}", f"http://ann:${{WORD}}@{site.address}/t.csv"):
            assert len(stratcore.read_table(address)) == 180 and masked(address) == address
        assert masked(both := "https://${secret:user}:${secret:word}@host/t.csv") == both
        for absent, remedy in [("${NOT_SET}", "Set it where"), ("${secret:key}", "only a flow")]:
            with pytest.raises(InputError, match=remedy):
                stratcore.read_table(f"http://{site.address}/t.csv?key={absent}")
    assert [(each.path, each.login) for each in site.requests] == [
        ("/t.csv?a=1&b=2", ""),
        ("/t.csv", "ann:p@ss/w:rd#?"),
    ]


@settings(max_examples=400)
@given(
    st.sampled_from(["ann", "ann@corp.org"]),
    st.text("a1@:/?#&=%$[{", max_size=4),
    st.sampled_from(["host", "host:81", "[::1]:81", "host:${PORT}"]),
)
def test_no_password_or_query_shows_however_it_is_typed(user, odd, host):
    for ending in ("", f"?{odd}hush", f"#{odd}hush", "?mail=a@b.org&key=hush"):
        for address in (f"https://{user}:{odd}hush@{host}/t.csv{ending}", f"https://{host}/t.csv{ending}"):
            assert "hush" not in masked(address) + without_secrets(address)
        assert without_secrets(f"https://{host}/t.csv{ending}") == f"https://{host}/t.csv"
        assert without_secrets(f"https://host/repo@main/t.csv{ending}") == "https://host/repo@main/t.csv"


def test_a_programs_own_log_gets_no_secret(caplog):
    with caplog.at_level("DEBUG"), web_server(lambda request: reply(request, JOURNALS)) as site:
        stratcore.read_table(f"http://ann:hush@{site.address}/t.csv?key=hush")
    assert caplog.text and "hush" not in caplog.text


def test_a_content_encoding_that_is_none_is_passed_over():
    assert len(read_from(lambda request: reply(request, JOURNALS, headers={"Content-Encoding": "UTF-8"}))) == 180


def test_a_work_pool_is_not_given_a_secret():
    job = job_for("stratify", {"name": "a", "file": "https://127.0.0.1/t.csv?token=hush"})
    with pytest.raises(InputError, match=r"job 'a': file: .*\$\{VARIABLE\}"):
        register_all(None, [Entry(job, {})], "", "store", "pool")
