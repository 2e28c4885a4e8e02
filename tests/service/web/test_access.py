import pytest

from tests.service.web.stores import TOKEN
from tocsin.records.errors import InputError
from tocsin.service.web import limits
from tocsin.service.web.access import Access, token_in


def test_a_token_is_made_once_and_for_its_owner_alone(tmp_path):
    path = tmp_path / "token"
    token = token_in(path)
    assert len(token) == 43
    assert path.stat().st_mode & 0o777 == 0o600
    assert token_in(path) == token != token_in(tmp_path / "other")


def test_a_token_file_may_come_from_any_editor(tmp_path):
    (path := tmp_path / "token").touch(0o600)
    path.write_bytes(f"\ufeff {TOKEN}\r\n\r\n".encode())
    assert token_in(path) == TOKEN


@pytest.mark.parametrize(
    ("text", "mode", "why"),
    [(TOKEN, 0o640, "other users can open"), ("", 0o600, "one token"), ("short", 0o600, "16")],
)
def test_an_unfit_token_file_is_refused_without_showing_it(tmp_path, text, mode, why):
    (path := tmp_path / "token").write_text(text)
    path.chmod(mode)
    with pytest.raises(InputError, match=why) as refusal:
        token_in(path)
    assert TOKEN not in str(refusal.value)


def test_a_link_works_once_and_briefly_and_a_session_ends():
    now = [0]
    access = Access(TOKEN, lambda: now[0])
    link, late = access.new_link(), access.new_link()
    assert not access.admits(link)
    session, left = access.sign_in(link), access.sign_in(TOKEN)
    assert access.sign_in(link) is access.sign_in(session) is access.sign_in("") is None
    access.sign_out(left)
    now[0] = limits.LINK_SECONDS
    assert access.sign_in(late) is None
    assert (access.admits(session), access.admits(left)) == (True, False)
    now[0] = limits.SESSION_SECONDS
    assert (access.admits(session), access.admits(TOKEN)) == (False, True)
