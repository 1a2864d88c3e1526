import pytest

from logitd.errors import ConfigError
from logitd.settings import load_settings


@pytest.fixture
def config(tmp_path):
    def write(text):
        path = tmp_path / "logitd.toml"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return path

    return write


def test_a_flag_beats_a_variable_which_beats_the_file(config, monkeypatch):
    path = config('model = "file"\nhorizon = 1\nwindow = 111')
    monkeypatch.setenv("LOGITD_MODEL", "variable")
    monkeypatch.setenv("LOGITD_HORIZON", "2")
    settings = load_settings(path, model="flag", horizon=None)
    assert (settings.model, settings.horizon, settings.window) == ("flag", 2, 111)


def test_lists_and_switches_from_variables(monkeypatch):
    monkeypatch.setenv("LOGITD_POSITIVE_LABELS", "spam, junk")
    monkeypatch.setenv("LOGITD_INTERCEPT", "false")
    settings = load_settings().model_settings
    assert (settings.positive_labels, settings.intercept) == (("junk", "spam"), False)


def test_a_file_as_notepad_saves_it(config):
    assert load_settings(config('\ufeffmodel = "a"\r\nhorizon = 7\r\n')).horizon == 7


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("horizn = 1", "unknown key 'horizn'; did you mean 'horizon'"),
        ("horizon = ", "as TOML"),
        ("horizon = 1".encode("utf-16"), "UTF-8"),
        ('horizon = "soon"', "Expected `int`.*`horizon`"),
        ('rule = "best"', "`rule`"),
        ("table_bits = 99", "table_bits must be"),
        ("alpha = 0.1", "auto sets alpha itself"),
        ("threshold = nan", "threshold must be"),
        ('model = "a.b"', "model must be"),
        ('kafka = "localhost"', "HOST:PORT"),
        ('kafka = "me:secret@host:9092"', "no scheme or password$"),
        ('kafka_password = "secret"', "SASL needs"),
        ('kafka_ca_file = "nowhere"', "cannot load kafka_ca_file"),
        ('redis_password_file = "nowhere"', "cannot read redis_password_file"),
        ('http = "9464"', "HOST:PORT"),
        ('rejected_topic = "logitd.default.samples"', "a name of its own"),
        ('positive_labels = ["a"]\nnegative_labels = ["A"]', "both a positive and a negative"),
    ],
)
def test_a_bad_setting_is_named(config, text, cause):
    with pytest.raises(ConfigError, match=cause):
        load_settings(config(text))
