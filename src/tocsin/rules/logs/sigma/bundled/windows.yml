title: Service installed by a remote execution tool
name: windows_remote_service
description: Tools such as PsExec install a service to run commands from another machine as SYSTEM
level: high
tags: [attack.t1569.002, attack.t1021.002]
logsource: {product: windows}
detection:
  installed:
    - {EventID: 7045, Channel: System}
    - {EventID: 4697, Channel: Security}
  tool_by_name:
    ServiceName|startswith: [psexe, paexec, remcom, csexec, winexe, btobto]
  tool_in_system:
    ImagePath|re|i: &helper '(?:psexesvc|paexec|remcomsvc|csexecsvc|winexesvc)[^\\]*\.exe|\\admin\$\\|^"?%systemroot%\\[a-z]{8}\.exe"?$'
  tool_in_security:
    ServiceFileName|re|i: *helper
  condition: installed and 1 of tool_*
fields: [ImagePath, ServiceFileName]
tocsin:
  did: installed the remote execution service(s) {ServiceName} on {tocsin.host}
---
title: Service that runs a shell or a file that users can write
name: windows_shell_service
description: Installers seldom point a service at a command interpreter, a temporary folder or a share
level: high
tags: [attack.t1543.003, attack.t1569.002]
logsource: {product: windows}
detection:
  in_system:
    EventID: 7045
    Channel: System
    ImagePath|re|i: &shell '%comspec%|(?:^|[\\"\s])(?:cmd|powershell|pwsh|mshta|wscript|cscript|rundll32|regsvr32)(?:\.exe)?"?\s|^"?\\\\[^?.]|\\(?:temp|users\\public|downloads|perflogs)\\.*\.(?:exe|bat|cmd|ps1)'
  in_security:
    EventID: 4697
    Channel: Security
    ServiceFileName|re|i: *shell
  condition: 1 of in_*
fields: [ImagePath, ServiceFileName]
tocsin:
  did: installed the suspect service(s) {ServiceName} on {tocsin.host}
---
title: Service or driver installed
name: windows_service_installed
description: A service starts with the machine and usually runs with full rights
level: low
tags: [attack.t1543.003]
logsource: {product: windows}
detection:
  installed:
    - {EventID: 7045, Channel: System}
    - {EventID: 4697, Channel: Security}
  by_system:
    - {EventID: 7045, UserID: S-1-5-18}
    - SubjectUserSid: S-1-5-18
  in_place:
    - ImagePath|re|i: &places '(?:^|\\)(?:system32|syswow64|program files(?: \(x86\))?|programdata\\microsoft|microsoft\.net)\\|^"?%programfiles'
    - ServiceFileName|re|i: *places
  condition: installed
fields: [ImagePath, ServiceFileName]
tocsin:
  did: installed the service(s) {ServiceName} on {tocsin.host}
  routine: by_system and in_place
---
title: Account created
name: windows_account_created
description: A new account is a way back in that outlasts a change of password
level: medium
tags: [attack.t1136]
logsource: {product: windows, service: security}
detection:
  created:
    EventID: 4720
  first_account:
    SubjectUserSid: S-1-5-18
    TargetSid|endswith: '-1000'
  placeholder:
    SubjectUserSid: S-1-5-18
    TargetUserName: [defaultuser0, WDAGUtilityAccount]
  condition: created
tocsin:
  did: created the account(s) {tocsin.target_user} on {tocsin.host}
  tried: tried to create the account(s) {tocsin.target_user} on {tocsin.host}
  creates: TargetSid
  routine: first_account or placeholder
---
title: Account made administrator
name: windows_administrator_added
description: Members of this group control the machine or the domain
level: high
tags: [attack.t1098.007]
logsource: {product: windows, service: security}
detection:
  added:
    EventID: [4728, 4732, 4756]
  # By SID, since the names are translated: the administrators, the account, server and backup
  # operators, and the domain, schema and enterprise administrators.
  powerful:
    TargetSid|re: '^S-1-5-(?:32-(?:544|548|549|551)|21-[0-9-]+-(?:512|518|519))$'
  # Set-up promotes the first account, and joining a domain promotes Domain Admins.
  set_up:
    SubjectUserSid: S-1-5-18
    TargetSid: S-1-5-32-544
    MemberSid|endswith: ['-1000', '-512']
  condition: added and powerful
tocsin:
  did: added {tocsin.target_user} to {TargetUserName} on {tocsin.host}
  tried: tried to add {tocsin.target_user} to {TargetUserName} on {tocsin.host}
  sequel: created the account(s) {tocsin.target_user} on {tocsin.host} and made (it) an administrator (group {TargetUserName})
  promotes: MemberSid
  routine: set_up
---
title: Event log cleared
name: windows_log_cleared
description: Clearing a log destroys the record of what came before
level: high
tags: [attack.t1070.001]
logsource: {product: windows}
detection:
  cleared:
    EventID: [104, 1102]
    Provider_Name: Microsoft-Windows-Eventlog
  condition: cleared
tocsin:
  did: cleared the event log(s) {Data_Channel|Channel} on {tocsin.host}
---
title: Auditing switched off
name: windows_auditing_stopped
description: Events of this subcategory are no longer written
level: high
tags: [attack.t1562.002]
logsource: {product: windows, service: security}
detection:
  removed:
    EventID: 4719
    AuditPolicyChanges|contains: ['%%8448', '%%8450']  # success removed, failure removed
  # Group Policy applies its settings as the system.
  by_policy:
    SubjectUserSid: S-1-5-18
  condition: removed
fields: [SubcategoryGuid]
tocsin:
  did: switched off some auditing on {tocsin.host}
  routine: by_policy
