"""An ultrasonic speaker and microphone on a DAQ, which tell targets by their echoes."""
