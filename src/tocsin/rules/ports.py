"""What the rules assume of well-known ports."""

import numpy as np
from numpy.typing import NDArray


def _table(*ports: int) -> NDArray[np.bool_]:
    """Indexed by a port, or by an array of them."""
    table = np.zeros(1 << 16, np.bool_)
    table[list(ports)] = True
    return table


WEB = _table(80, 443)
WEB_ALTERNATES = _table(8000, 8080, 8443, 3128)
IRC = _table(6666, 6667, 6668, 6669, 6697)

# DNS, DHCP, NTP, NetBIOS and service discovery, over UDP: regular, and often unanswered.
HOUSEKEEPING = _table(53, 67, 68, 123, 137, 138, 546, 547, 1900, 3702, 5351, 5353, 5355)

# Ordinary software polls these, or holds them open all day.
STANDING = _table(
    *(53, 853),  # DNS
    *(25, 110, 143, 465, 587, 993, 995),  # mail
    *(1883, 8883, 5222, 5223, 5228, 5229, 5230),  # MQTT and push messages
    *(3478, 3479, 3480, 3481, 19302, 5060, 5061),  # calls
    *(500, 1194, 4500, 41641, 51820),  # VPNs
)

# Never answered, over UDP: logs, metrics, flow exports and tunnels.
ONE_WAY = _table(162, 514, 2055, 2152, 4739, 4789, 6081, 6343, 8125, 8472, 9995, 9996, 12201)

# What worms look for, and what few hosts have reason to try on many strangers.
REMOTE_ACCESS = _table(21, 22, 23, 135, 139, 445, 1433, 2222, 2323, 3306, 3389, 5555, 5900, 5985)

FIRST_UNPRIVILEGED = 1024
FIRST_EPHEMERAL = 32768

# A flow from one of these is a server's.
SERVING = _table(*range(1, FIRST_UNPRIVILEGED)) | STANDING | WEB_ALTERNATES | HOUSEKEEPING
SERVING[FIRST_EPHEMERAL:] = False
