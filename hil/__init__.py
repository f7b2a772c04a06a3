"""Hardware in the loop: protocol, link, rig, calibration, identification, virtual rig."""
