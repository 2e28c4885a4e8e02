title: Account created
name: linux_account_created
description: A new account is a way back in that outlasts a change of password
level: medium
tags: [attack.t1136.001]
logsource: {product: linux, service: auth}
detection:
  created:
    program: [useradd, adduser]
    action: new user
  # Packages add accounts that nobody can log on to.
  no_shell:
    message|re: ', shell=[^,]*/(?:nologin|false)(?:, from=[^,]*)?\s*$'
  condition: created
tocsin:
  did: created the account(s) {target_user} on {host}
  creates: target_user
  routine: no_shell
---
title: Account given the user id of root
name: linux_second_root
description: An account with user id 0 is root under another name
level: high
tags: [attack.t1136.001, attack.t1098]
logsource: {product: linux, service: auth}
detection:
  tool:
    program: [useradd, adduser, usermod]
  as_root:
    message|re: "^new user: name=[^,]+, UID=0,|^change user '[^']+' UID from '[0-9]+' to '0'"
  condition: tool and as_root
tocsin:
  did: gave the account(s) {target_user} the user id of root on {host}
---
title: Account made administrator
name: linux_administrator_added
description: Members of this group can become root
level: high
tags: [attack.t1098.007]
logsource: {product: linux, service: auth}
detection:
  added:
    program: [useradd, adduser, usermod, gpasswd]
    action: [add to group, set group members]
    object: [sudo, wheel, admin, root, docker, lxd]
    target_user|exists: true
  condition: added
tocsin:
  did: added {target_user} to the group(s) {object} on {host}
  sequel: created the account(s) {target_user} on {host} and made (it) an administrator (group {object})
  promotes: target_user
---
title: Log removed or emptied through sudo
name: linux_log_cleared
description: Removing a log destroys the record of what came before
level: high
tags: [attack.t1070.002]
logsource: {product: linux, service: sudo}
detection:
  command:
    action: [command, command refused]
  wipe:
    # Not rotated copies, which people remove to free space.
    message|re: 'COMMAND=\S*/(?:rm|shred|truncate|unlink) (?:.* )?/var/log(?:/|/(?:auth\.log|secure|syslog|messages|[wb]tmp|lastlog|audit/?|audit/audit\.log|journal\S*))?(?: |$)'
  condition: command and wipe
fields: [message]
tocsin:
  did: removed or emptied system logs on {host}
  tried: tried to remove or empty system logs on {host}
---
title: Auditing or logging stopped through sudo
name: linux_auditing_stopped
description: What happens next is not recorded
level: medium
tags: [attack.t1562.012, attack.t1562.001]
logsource: {product: linux, service: sudo}
detection:
  command:
    action: [command, command refused]
  stop:
    message|re:
      - 'COMMAND=\S*/auditctl (?:.* )?(?:-D|-e ?0)(?: |$)'
      - 'COMMAND=\S*/systemctl (?:\S+ )*(?:stop|disable|mask|kill) (?:\S+ )*(?:auditd|r?syslog|syslog-ng|systemd-journald)(?:\.\w+)?(?: |$)'
      - 'COMMAND=\S*/service (?:auditd|r?syslog|syslog-ng) stop'
  condition: command and stop
fields: [message]
tocsin:
  did: stopped auditing or logging on {host}
  tried: tried to stop auditing or logging on {host}
---
title: Service enabled through sudo
name: linux_service_installed
description: A service starts with the machine and usually runs as root
level: low
tags: [attack.t1543.002]
logsource: {product: linux, service: sudo}
detection:
  command:
    action: [command, command refused]
  enable:
    message|re: 'COMMAND=\S*/(?:systemctl (?:-\S+ )*(?:enable|link) |update-rc\.d \S+ (?:defaults|enable)|chkconfig (?:--add |\S+ on))'
  condition: command and enable
fields: [message]
tocsin:
  did: set a service to start with {host}
  tried: tried to set a service to start with {host}
