package job

// ReasonCode says, for programs, why a job has its status.
type ReasonCode string
