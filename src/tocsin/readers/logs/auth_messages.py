"""What the messages of OpenSSH, PAM, sudo, su, login, the account tools and cron say.

A client chooses its user name and several other texts. A pattern therefore reads the address from
whichever end of the message has no such text, and reads none where both ends have.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum


class Proof(IntEnum):
    """How well a message shows an attempt to log on. Of one attempt's messages, the best counts."""

    TRACE = 1  # a connection named a user
    LOCAL_MODULE = 2  # pam_unix, which also fails for users whom another module then admits
    NETWORK_MODULE = 3
    ECHO = 4  # sshd logs some keyboard-interactive failures a second time
    VERDICT = 5


@dataclass(frozen=True)
class Message:
    """A kind of message. The groups of `pattern` and the keys of `facts` name its fields."""

    action: str
    pattern: str
    facts: Mapping[str, str] = field(default_factory=dict)
    proof: Proof | None = None


_OK, _FAILED = {"outcome": "success"}, {"outcome": "failure"}
_BAD_PASSWORD = _FAILED | {"method": "password"}
_UNKNOWN = _FAILED | {"status": "invalid user"}


def _word(name: str) -> str:
    return f"(?<{name}>[^ ]+)"


def _quoted(name: str) -> str:
    return f"[`'\"](?<{name}>[^'\"]*)['\"]"


_USER, _TARGET, _OBJECT = _word("user"), _word("target_user"), _word("object")
_ORIGIN, _METHOD = _word("origin"), _word("method")
_ANY_NAME = "(?<user>.*)"
_NAMED = f"(?:(?<status>invalid user|illegal user) )?{_ANY_NAME}"
_PORT = " port [0-9]+"
_PEER = f"{_ORIGIN}{_PORT}"
_ADDRESS = r"(?<origin>[0-9]+(?:\.[0-9]+){3}|[0-9a-fA-F]*:[0-9a-fA-F:.]*[0-9a-fA-F])"
_END = r"(?: \[preauth\])?$"
_KEY = "(?<method>publickey|hostbased|gssapi[^ ]*)"
_CLOSED = "(?:Connection (?:closed|reset) by|Disconnected from)"
_LOGGING_ON = "(?:(?<status>invalid user)|authenticating user)"

# Each is tried in order, from the start of a message.
_SSHD = (
    Message(
        "Accepted logon", f"Accepted {_METHOD} for (?<user>.+?) from {_PEER}", _OK, Proof.VERDICT
    ),
    # A key's line ends in a certificate's id or a client's name.
    Message("Failed key", f"Failed {_KEY} for .*{_PORT}.*{_PORT}", _FAILED, Proof.TRACE),
    Message("Failed key", f"Failed {_KEY} for {_NAMED} from {_PEER}", _FAILED, Proof.TRACE),
    Message("Failed none", f"Failed none for {_NAMED} from {_PEER}", _FAILED, Proof.TRACE),
    Message(
        "Failed logon",
        f"Failed (?<method>keyboard-interactive[^ ]*) for {_NAMED} from {_PEER}",
        _FAILED,
        Proof.ECHO,
    ),
    Message("Failed logon", f"Failed {_METHOD} for {_NAMED} from {_PEER}", _FAILED, Proof.VERDICT),
    Message(
        "Failed logon",
        "error: PAM: (?:Authentication failure|[Aa]uthentication error|User not known to the "
        f"underlying authentication module) for {_NAMED} from {_ORIGIN}$",
        _FAILED | {"method": "keyboard-interactive/pam"},
        Proof.VERDICT,
    ),
    Message("Postponed", f"(?:Postponed|Partial) {_METHOD} for {_NAMED} from {_PEER} ssh2{_END}"),
    Message("Postponed", f"(?:Postponed|Partial) {_METHOD} for "),
    Message(
        "Invalid user",
        f"I(?:nvalid|llegal) user {_ANY_NAME} from {_ORIGIN}(?:{_PORT})?{_END}",
        _UNKNOWN,
        Proof.TRACE,
    ),
    Message(
        "input_userauth_request: invalid user",
        f"input_userauth_request: i(?:nvalid|llegal) user (?<user>.*?){_END}",
    ),
    Message(
        "User not allowed",
        f"User {_USER}(?: from {_ORIGIN})? not allowed because ",
        _FAILED | {"status": "not allowed"},
        Proof.TRACE,
    ),
    Message(
        "ROOT LOGIN REFUSED",
        f"ROOT LOGIN REFUSED FROM {_ORIGIN}",
        _FAILED | {"user": "root", "status": "not allowed"},
        Proof.TRACE,
    ),
    Message(
        "maximum authentication attempts exceeded",
        f"error: maximum authentication attempts exceeded for {_NAMED} from {_PEER}",
        _FAILED,
        Proof.TRACE,
    ),
    Message(
        "Connection closed while authenticating",
        f"{_CLOSED} {_LOGGING_ON} {_ANY_NAME} {_PEER}{_END}",
        _FAILED,
        Proof.TRACE,
    ),
    Message("Disconnecting", f"Disconnecting {_LOGGING_ON} .*{_PORT}: .*{_PORT}: "),
    Message("Disconnecting", f"Disconnecting {_LOGGING_ON} {_ANY_NAME} {_PEER}: "),
    Message("Disconnecting", "Disconnecting: Too many authentication failures"),
    Message("Disconnected", f"Disconnected from (?:user {_USER} )?{_PEER}{_END}"),
    Message(
        "Connection closed",
        f"Connection (?:closed|reset) by (?:user {_USER} )?{_ORIGIN}(?:{_PORT})?{_END}",
    ),
    Message("Received disconnect", f"(?:error: )?Received disconnect from {_ADDRESS}[: ]"),
    Message(
        "Did not receive identification string",
        f"Did not receive identification string from {_ORIGIN}",
    ),
    Message(
        "Bad protocol version identification",
        f"Bad protocol version identification '.*' from {_ORIGIN}(?:{_PORT})?$",
    ),
    Message("banner exchange failed", f"banner exchange: Connection from {_PEER}"),
    Message("Unable to negotiate", f"(?:fatal: )?Unable to negotiate with {_ADDRESS}[: ]"),
    Message(
        "Timeout before authentication",
        f"(?:fatal: )?Timeout before authentication for (?:connection from )?{_ORIGIN}",
    ),
    Message(
        "reverse mapping failed",
        rf"reverse mapping checking getaddrinfo for [^ ]+ \[{_ORIGIN}\] failed",
    ),
    Message("reverse mapping failed", f"Address {_ORIGIN} maps to "),
    Message(
        "Starting session",
        f"Starting session: (?<channel>[a-z-]+).* for {_USER} from {_PEER}(?: id [0-9]+)?$",
    ),
    Message("Close session", f"Close session: user {_USER} from {_PEER}"),
)


def _pam(module: str = "[a-z0-9_]+") -> str:
    return rf"pam_{module}\([^ ]*\): "


# PAM before 2006 put the module in the program's tag, and none in the message.
_UNIX = f"(?:{_pam('unix')})?"
_NETWORK = _pam("(?:sss|krb5|ldap|winbind)")
_MORE = "(?:PAM )?(?<count>[0-9]{1,6}) more authentication failures?; "
_ITEMS = "logname=[^ ]* uid=[0-9]+ euid=[0-9]+ tty=[^ ]* "
_OPENED = rf"{_UNIX}session opened for user "
_ACCOUNT = r"[^ (]+)(?:\([^)]*\))?"


def _attempts(items: str, *, doubt: str = "") -> tuple[Message, ...]:
    """PAM's results. `items` reads their ends, unless those also match `doubt`."""
    kinds = (
        ("failure", f"{_UNIX}authentication failure; ", _BAD_PASSWORD, Proof.LOCAL_MODULE),
        ("failures", _MORE, _BAD_PASSWORD, Proof.LOCAL_MODULE),
        ("failure", f"{_NETWORK}authentication failure; ", _BAD_PASSWORD, Proof.NETWORK_MODULE),
        ("success", f"{_NETWORK}authentication success; ", _OK, Proof.NETWORK_MODULE),
    )
    return tuple(
        Message(f"authentication {result}", start + end, facts, proof)
        for result, start, facts, proof in kinds
        for end in (doubt, items)
        if end
    )


_REMOTE = f"rhost=(?<origin>[^ ]*)(?: +user={_ANY_NAME})?$"
_SESSION_LOGON = Message("session opened", f"{_OPENED}(?<user>{_ACCOUNT}", _OK, Proof.LOCAL_MODULE)
_SWITCHING = (
    *_attempts(f"{_ITEMS}ruser=(?<user>[^ ]*) rhost=[^ ]*(?: +user=(?<target_user>.*))?$"),
    Message("session opened", rf"{_OPENED}(?<target_user>{_ACCOUNT} by (?<user>[^ (]*)", _OK),
    Message("session closed", f"{_UNIX}session closed for user {_TARGET}"),
)
# For every program.
GENERAL = (
    # Mail and FTP servers pass the client's user name as `ruser`.
    *_attempts(f"{_ITEMS}ruser=.*? {_REMOTE}", doubt=".* rhost=.* rhost="),
    Message("session opened", f"{_OPENED}(?<user>{_ACCOUNT}", _OK),
    Message("session closed", f"{_UNIX}session closed for user {_USER}"),
    Message("check pass; user unknown", f"{_UNIX}check pass; user .*unknown$", _UNKNOWN),
    Message("password changed", f"{_pam()}password changed for {_TARGET}$", _OK),
    Message(
        "account locked",
        f"{_pam('faillock')}Consecutive login failures for user (?<target_user>.*) account temp",
    ),
    Message("Connection from", f"[Cc]onnection from {_ADDRESS}(?: |$)"),
)

_PLACE = "(?:HOST|TTY|CHROOT|PWD)="
_RUN = f"(?:{_PLACE}.*? ; )?USER={_TARGET} ; (?:.*? ; )??COMMAND={_OBJECT}"
# The user names the working folder and the arguments, which lie on both sides of the command.
_TWICE = "(?:.* ; COMMAND=.* ; COMMAND=|.* ; USER=.* ; USER=.* ; COMMAND=)"
_WRONG = "(?<count>[0-9]{1,6}) incorrect password attempts? ; "
_REFUSAL = "(?<status>[A-Za-z][A-Za-z ]*) ; "
_SUDO = (
    Message("command continued", rf"{_USER} : \(command continued\)"),
    Message("command", f"{_USER} : {_PLACE}{_TWICE}", _OK),
    Message("command", f"{_USER} : {_RUN}", _OK),
    Message("incorrect password", f"{_USER} : {_WRONG}{_TWICE}", _BAD_PASSWORD, Proof.VERDICT),
    Message("incorrect password", f"{_USER} : {_WRONG}{_RUN}", _BAD_PASSWORD, Proof.VERDICT),
    Message("command refused", f"{_USER} : {_REFUSAL}{_TWICE}", _FAILED),
    Message("command refused", f"{_USER} : {_REFUSAL}{_RUN}", _FAILED),
    *_SWITCHING,
)
_SU = (
    # root gives no password.
    Message("su", f"Successful su for {_TARGET} by (?<user>root)$", _OK),
    Message("su", rf"\(to {_TARGET}\) (?<user>root) on ", _OK),
    Message("su", f"Successful su for {_TARGET} by {_USER}$", _OK, Proof.VERDICT),
    Message("su", rf"\(to {_TARGET}\) {_USER} on ", _OK, Proof.VERDICT),
    Message("FAILED su", f"FAILED su for {_TARGET} by {_USER}$", _BAD_PASSWORD, Proof.VERDICT),
    Message("FAILED su", rf"FAILED SU \(to {_TARGET}\) {_USER} on ", _BAD_PASSWORD, Proof.VERDICT),
    Message("su terminal", "[+-] [^ ]+ (?<user>[^ :]+):(?<target_user>[^ :]+)$"),
    *_SWITCHING,
)
_CONSOLE = "(?:tty|pts|/dev/|console)[^ ]*"
_LOGIN = (
    Message(
        "FAILED LOGIN",
        rf"FAILED LOGIN \([0-9]+\)(?: on '[^']*')?(?: from {_quoted('origin')})? "
        f"FOR '{_ANY_NAME}', ",
        _BAD_PASSWORD,
        Proof.VERDICT,
    ),
    Message(
        "FAILED LOGIN",
        rf"FAILED LOGIN (?:[0-9]+|SESSION) FROM (?:{_CONSOLE}|\(null\)|{_ORIGIN}) "
        f"FOR {_ANY_NAME}, ",
        _BAD_PASSWORD,
        Proof.VERDICT,
    ),
    # Only its session shows a success: these lines can come from another process.
    Message(
        "LOGIN",
        "ROOT LOGIN +(?i:on) [^ ]+(?: (?i:from) '?(?<origin>[^ ']+))?",
        _OK | {"user": "root"},
    ),
    Message("LOGIN", f"LOGIN ON [^ ]+ BY {_USER}(?: FROM {_ORIGIN})?$", _OK),
    _SESSION_LOGON,
)
_GROUP, _MEMBER = _quoted("object"), _quoted("target_user")
_ACCOUNTS = (
    Message("new user", "new user: name=(?<target_user>[^,]+),", _OK),
    Message("new group", "new group: name=(?<object>[^,]+),", _OK),
    Message("group added to file", "group added to [^ ]+: name=(?<object>[^,]+)", _OK),
    Message("failed adding user", f"failed adding user {_MEMBER}", _FAILED),
    Message("delete user", f"delete user {_MEMBER}", _OK),
    Message("add to group", f"add {_MEMBER} to group {_GROUP}", _OK),
    Message("add to shadow group", f"add {_MEMBER} to shadow group {_GROUP}", _OK),
    Message("add to group", f"user {_TARGET} added by {_USER} to group {_OBJECT}", _OK),
    Message(
        "set group members",
        f"members of group {_OBJECT} set by {_USER} to (?<target_user>[^ ]*)",
        _OK,
    ),
    Message("delete from group", f"delete {_MEMBER} from group {_GROUP}", _OK),
    Message("delete from group", f"user {_TARGET} removed by {_USER} from group {_OBJECT}", _OK),
    Message("delete from shadow group", f"delete {_MEMBER} from shadow group {_GROUP}", _OK),
    Message("group removed", f"group {_GROUP} removed$", _OK),
    Message("group removed", f"removed group {_GROUP}", _OK),
    Message("change user", f"change user (?<object>name) {_MEMBER}", _OK),
    Message("change user", f"changed? user {_MEMBER} (?<object>[A-Za-z]+)", _OK),
    Message("lock user", f"lock user {_MEMBER}", _OK),
    Message("unlock user", f"unlock user {_MEMBER}", _OK),
    Message("password changed", f"password for {_MEMBER} changed by {_quoted('user')}", _OK),
)
_OWNER = r"\((?<user>[^ )]+)\)"
_CRON = (
    Message("CMD", rf"{_OWNER} CMD \([ (]*(?<object>[^ )]*)"),
    Message("CMDEND", rf"{_OWNER} CMDEND \("),
    Message("CMDOUT", rf"{_OWNER} CMDOUT \("),
    Message("RELOAD", rf"{_OWNER} RELOAD \((?<object>[^)]*)\)"),
    *(
        Message(f"crontab {verb}", rf"{_OWNER} {verb} \((?<target_user>[^ )]+)\)$", _OK)
        for verb in ("REPLACE", "DELETE", "LIST", "BEGIN EDIT", "END EDIT")
    ),
)
_LOGIND = (Message("New session", r"New session [^ ]+ of user '?(?<user>[^ ']+?)(?:'|\.$)"),)

# By the program's name in lower case. These are tried before `GENERAL`.
BY_PROGRAM = {
    ("sshd",): (*_SSHD, *_attempts(f"{_ITEMS}ruser= {_REMOTE}"), _SESSION_LOGON),
    ("sudo",): _SUDO,
    ("su", "runuser"): _SU,
    ("login",): _LOGIN,
    ("gdm", "gdm-password"): (_SESSION_LOGON,),
    ("cron", "crond", "crontab"): _CRON,
    ("systemd-logind",): _LOGIND,
    (
        *("useradd", "adduser", "usermod", "userdel", "groupadd", "groupdel"),
        *("gpasswd", "passwd", "chsh"),
    ): _ACCOUNTS,
}
