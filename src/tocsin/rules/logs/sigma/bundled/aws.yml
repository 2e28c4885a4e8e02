title: Trail deleted
name: aws_trail_deleted
description: The account's activity is no longer delivered by this trail
level: high
tags: [attack.t1562.008]
logsource: {product: aws, service: cloudtrail}
detection:
  call: {eventSource: cloudtrail.amazonaws.com, eventName: DeleteTrail}
  condition: call
tocsin:
  did: deleted the trail(s) {requestParameters.name}
  tried: tried to delete the trail(s) {requestParameters.name}
---
title: Trail stopped
name: aws_trail_stopped
description: The account's activity is no longer delivered by this trail
level: high
tags: [attack.t1562.008]
logsource: {product: aws, service: cloudtrail}
detection:
  call: {eventSource: cloudtrail.amazonaws.com, eventName: StopLogging}
  condition: call
tocsin:
  did: stopped the trail(s) {requestParameters.name}
  tried: tried to stop the trail(s) {requestParameters.name}
---
title: Trail narrowed
name: aws_trail_narrowed
description: The trail no longer records changes to the account
level: medium
tags: [attack.t1562.008]
logsource: {product: aws, service: cloudtrail}
detection:
  call: {eventSource: cloudtrail.amazonaws.com, eventName: PutEventSelectors}
  selectors:
    requestParameters.eventSelectors|exists: true
  management:
    requestParameters.eventSelectors.includeManagementEvents: true
    requestParameters.eventSelectors.readWriteType: [All, WriteOnly]
  condition: call and selectors and not management
tocsin:
  did: left management events out of the trail(s) {requestParameters.trailName}
  tried: tried to leave management events out of the trail(s) {requestParameters.trailName}
---
title: Monitoring switched off
name: aws_monitoring_stopped
description: Threat detection, configuration history or flow logging ends with this call
level: high
tags: [attack.t1562.008, attack.t1562.001]
logsource: {product: aws, service: cloudtrail}
detection:
  call:
    - {eventSource: guardduty.amazonaws.com, eventName: DeleteDetector}
    - {eventSource: guardduty.amazonaws.com, eventName: UpdateDetector, requestParameters.enable: false}
    - {eventSource: securityhub.amazonaws.com, eventName: DisableSecurityHub}
    - {eventSource: ec2.amazonaws.com, eventName: DeleteFlowLogs}
    - {eventSource: cloudtrail.amazonaws.com, eventName: DeleteEventDataStore}
    - eventSource: config.amazonaws.com
      eventName: [StopConfigurationRecorder, DeleteConfigurationRecorder, DeleteDeliveryChannel]
  condition: call
tocsin:
  did: switched off monitoring with {eventName}
  tried: tried to switch off monitoring with {eventName}
---
title: Remote access or a database opened to the world
name: aws_sensitive_port_opened
description: Any address on the Internet can now reach this service
level: high
tags: [attack.t1562.007]
logsource: {product: aws, service: cloudtrail}
detection:
  call:
    eventName: AuthorizeSecurityGroupIngress
    tocsin.sensitive_ports|exists: true
  condition: call
tocsin:
  did: opened {tocsin.sensitive_ports} to the world in {requestParameters.groupId|requestParameters.groupName}
  tried: tried to open {tocsin.sensitive_ports} to the world in {requestParameters.groupId|requestParameters.groupName}
---
title: Port opened to the world
name: aws_port_opened
description: Any address on the Internet can now reach a port other than the web's
level: medium
tags: [attack.t1562.007]
logsource: {product: aws, service: cloudtrail}
detection:
  call:
    eventName: AuthorizeSecurityGroupIngress
    tocsin.other_ports|exists: true
  condition: call
tocsin:
  did: opened {tocsin.other_ports} to the world in {requestParameters.groupId|requestParameters.groupName}
  tried: tried to open {tocsin.other_ports} to the world in {requestParameters.groupId|requestParameters.groupName}
---
title: Image shared outside the account
name: aws_image_shared
description: Whoever may launch an image can read its disks
level: high
tags: [attack.t1537]
logsource: {product: aws, service: cloudtrail}
detection:
  call:
    eventName: ModifyImageAttribute
    tocsin.outsiders|exists: true
  condition: call
tocsin:
  did: shared the image(s) {requestParameters.imageId} with {tocsin.outsiders}
  tried: tried to share the image(s) {requestParameters.imageId} with {tocsin.outsiders}
---
title: Snapshot shared outside the account
name: aws_snapshot_shared
description: Whoever may restore a snapshot can read its data
level: high
tags: [attack.t1537]
logsource: {product: aws, service: cloudtrail}
detection:
  call:
    eventName: [ModifySnapshotAttribute, ModifyDBSnapshotAttribute, ModifyDBClusterSnapshotAttribute]
    tocsin.outsiders|exists: true
  by_backup:
    userIdentity.invokedBy: [backup.amazonaws.com, dlm.amazonaws.com]
  condition: call
tocsin:
  did: shared the snapshot(s) {requestParameters.snapshotId|requestParameters.dBSnapshotIdentifier|requestParameters.dBClusterSnapshotIdentifier} with {tocsin.outsiders}
  tried: tried to share the snapshot(s) {requestParameters.snapshotId|requestParameters.dBSnapshotIdentifier|requestParameters.dBClusterSnapshotIdentifier} with {tocsin.outsiders}
  routine: by_backup
---
title: Bucket made public
name: aws_bucket_made_public
description: Its policy or access list now admits anybody
level: high
tags: [attack.t1530]
logsource: {product: aws, service: cloudtrail}
detection:
  call:
    eventName: [PutBucketPolicy, PutBucketAcl, CreateBucket]
    tocsin.outsiders: everyone
  condition: call
tocsin:
  did: made the bucket(s) {requestParameters.bucketName} public
  tried: tried to make the bucket(s) {requestParameters.bucketName} public
---
title: Bucket opened to another account
name: aws_bucket_shared
description: Its policy now admits an account other than its own
level: medium
tags: [attack.t1537]
logsource: {product: aws, service: cloudtrail}
detection:
  call:
    eventName: PutBucketPolicy
    tocsin.outsiders|exists: true
  condition: call
tocsin:
  did: opened the bucket(s) {requestParameters.bucketName} to {tocsin.outsiders}
  tried: tried to open the bucket(s) {requestParameters.bucketName} to {tocsin.outsiders}
---
title: Role opened to another account
name: aws_role_shared
description: Its trust policy now lets an outsider act with its rights
level: medium
tags: [attack.t1098.003]
logsource: {product: aws, service: cloudtrail}
detection:
  call:
    eventName: [CreateRole, UpdateAssumeRolePolicy]
    tocsin.outsiders|exists: true
  condition: call
tocsin:
  did: let {tocsin.outsiders} assume the role(s) {requestParameters.roleName}
  tried: tried to let {tocsin.outsiders} assume the role(s) {requestParameters.roleName}
---
title: User created
name: aws_account_created
description: A new user is a way back in that outlasts a change of keys
level: medium
tags: [attack.t1136.003]
logsource: {product: aws, service: cloudtrail}
detection:
  call: {eventSource: iam.amazonaws.com, eventName: CreateUser}
  condition: call
tocsin:
  did: created the user(s) {requestParameters.userName}
  tried: tried to create the user(s) {requestParameters.userName}
  creates: requestParameters.userName
---
title: User, group or role made administrator
name: aws_administrator_added
description: It can now do anything in the account, or grant itself the right to
level: high
tags: [attack.t1098.003]
logsource: {product: aws, service: cloudtrail}
detection:
  by_policy:
    eventName: [AttachUserPolicy, AttachGroupPolicy, AttachRolePolicy]
    requestParameters.policyArn|endswith: [':aws:policy/AdministratorAccess', ':aws:policy/IAMFullAccess']
  by_inline_policy:
    eventName: [PutUserPolicy, PutGroupPolicy, PutRolePolicy]
    tocsin.full_powers|exists: true
  by_group:
    eventName: AddUserToGroup
    requestParameters.groupName: [admin, admins, administrator, administrators]
  provisioning:
    userIdentity.invokedBy: [sso.amazonaws.com, controltower.amazonaws.com, organizations.amazonaws.com]
  condition: 1 of by_*
fields: [eventName, requestParameters.policyArn, requestParameters.policyName, requestParameters.groupName]
tocsin:
  did: made {requestParameters.userName|requestParameters.roleName|requestParameters.groupName} an administrator
  tried: tried to make {requestParameters.userName|requestParameters.roleName|requestParameters.groupName} an administrator
  sequel: created the user(s) {requestParameters.userName|requestParameters.roleName|requestParameters.groupName} and made (it) an administrator
  promotes: requestParameters.userName
  routine: provisioning
