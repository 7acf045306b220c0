import pytest

from swcctl.controllers.guestidentitygrant.settings import GrantSettings, Server
from swcctl.model.errors import InputError
from swcctl.session.settings import Settings
from tests.controllers.guestidentitygrant.grants import MANUAL

TABLE = '[[openbao]]\naddress = "https://bao.invalid"\n'


def read(tmp_path, text):
    path = tmp_path / "swcctl.toml"
    path.write_text(text)
    return Settings(str(path), {}).read(GrantSettings)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[[openbao]]\nkey = "guest"', "missing required field address"),
        ('[[openbao]]\naddress = "bao.invalid:8200"', "must be a URL"),
        ('[[openbao]]\naddress = "https://bao.invalid:99999"', "out of range"),
        ('[[openbao]]\naddress = "https://me:hunter2@bao.invalid"', "may not hold credentials"),
        (TABLE + 'token = "hunter2"', "swcctl.toml:3: .*unknown field token"),
        (TABLE + 'workspace = "root:*"', "not a path"),
        (TABLE + 'key = "../role"', "may have letters"),
        (TABLE + 'key = "a..b"', "a single ."),
        (TABLE + 'rotation_period = "59s"', "1m or more"),
        (TABLE + 'rotation_period = "1h"', "at most 10 times"),
        (TABLE + 'role_ttl = "49h"', "role_ttl must lie"),
        (TABLE + 'token_file = "t"\ncert_role = "me"', "keep token_file, or else"),
        (TABLE + 'cert_role = "a b"', "not a role's name"),
        (TABLE + 'cert_mount = "../sys"', "not a path under auth/"),
        (TABLE.replace("https", "http") + 'client_cert = "c.pem"', "client_cert needs an https address"),
        (TABLE + TABLE, "root has two"),
        (
            TABLE + '[[openbao]]\naddress = "https://BAO.invalid:443/"\nworkspace = "root:a"',
            "root and root:a share",
        ),
    ],
)
def test_bad_tables_are_refused(tmp_path, text, words):
    with pytest.raises(InputError, match=words) as error:
        read(tmp_path, text)
    assert "hunter2" not in str(error.value)


def test_namespaces_let_workspaces_share_a_server(tmp_path):
    settings = read(tmp_path, f'{TABLE}{TABLE}workspace = "root:a"\nnamespace = "a"\ntoken_file = "token"')
    assert settings.server_of("root:a").token_file == tmp_path / "token"
    assert settings.server_of("root:b") is None


def test_the_manual_has_every_key():
    assert [name for name in Server.__struct_fields__ if f"| `{name}` |" not in MANUAL] == []
