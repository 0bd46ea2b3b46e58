"""The broker's URL: safe by default, and never in a log."""

import json
import logging
import ssl
import sys

import pytest

from replik.core.errors import InputError
from replik.workers import logs
from replik.workers.connection import Broker
from replik.workers.settings import Settings


@pytest.mark.parametrize("query", ["", "?ssl_ca_certs=/etc/ca.pem"])
def test_tls_checks_the_certificate_without_being_asked(query):
    broker = Broker(f"rediss://:secret@localhost:6379/0{query}")
    assert broker.connection_for_read().ssl["ssl_cert_reqs"] == ssl.CERT_REQUIRED
    assert broker.backend.connparams["ssl_cert_reqs"] == ssl.CERT_REQUIRED


@pytest.mark.parametrize(
    "url",
    [
        "redis://:secret/more@localhost/0",
        "redis://:1234/secret@localhost/0",
        "redis://:1234?secret@localhost/0",
        "redis://:1234#secret@localhost/0",
        "redis://:secret@localhost/0?ssl_ca_certs=/etc/ca.pem",
        "amqp://:secret@localhost",
    ],
)
def test_a_wrong_url_is_refused_without_quoting_it(url):
    with pytest.raises(InputError) as refusal:
        Broker(url)
    assert "secret" not in refusal.value.message
    assert refusal.value.__context__ is None


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_neither_a_message_nor_its_traceback_shows_the_password(log_format):
    url = "redis://:s%22cret@localhost/0"
    try:
        raise OSError('wrong password s"cret')
    except OSError:
        record = logging.LogRecord("celery", logging.ERROR, "", 0, "cannot reach %s", (url,), sys.exc_info())
    text = logs.Formatter(Settings.load(broker=url, log_format=log_format)).format(record)
    assert "wrong password ***" in text
    assert "%22cret" not in text
    assert "redis://:***@localhost" in text
    if log_format == "json":
        assert "\n" not in text
        assert json.loads(text)["level"] == logs.parse(text, "any").level == "error"
