package kafka

import "time"

func init() { surveyInterval = 50 * time.Millisecond }
