title: Account created
name: okta_account_created
description: A new account is a way back in that outlasts a change of password
level: medium
tags: [attack.t1136.003]
logsource: {product: okta, service: okta}
detection:
  created:
    eventType: user.lifecycle.create
  # An import from a directory or a personnel system.
  imported:
    actor.type: [SystemPrincipal, AppInstance]
  condition: created
tocsin:
  did: created the account(s) {tocsin.target_user}
  tried: tried to create the account(s) {tocsin.target_user}
  creates: tocsin.target_user
  routine: imported
---
title: Account or group made administrator
name: okta_administrator_added
description: An administrator can change who signs in to every application
level: high
tags: [attack.t1098.003]
logsource: {product: okta, service: okta}
detection:
  granted:
    eventType: [user.account.privilege.grant, group.privilege.grant]
  condition: granted
fields: [debugContext.debugData.privilegeGranted]
tocsin:
  did: made {tocsin.target_user|tocsin.object} an administrator
  tried: tried to make {tocsin.target_user|tocsin.object} an administrator
  sequel: created the account(s) {tocsin.target_user|tocsin.object} and made (it) an administrator
  promotes: tocsin.target_user
---
title: Log stream stopped
name: okta_log_stream_stopped
description: The System Log is no longer delivered by this stream
level: high
tags: [attack.t1562.008]
logsource: {product: okta, service: okta}
detection:
  stopped:
    eventType: [system.log_stream.lifecycle.deactivate, system.log_stream.lifecycle.delete]
  condition: stopped
tocsin:
  did: stopped the log stream(s) {target.displayName}
  tried: tried to stop the log stream(s) {target.displayName}
