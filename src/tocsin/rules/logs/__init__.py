"""What is dangerous in logs however common it is: logon outcomes and Sigma rules."""
