package workflow

// These are why a task of either scheduler may need a person.
var (
	ErrOption  = Obstacle{Cause: "it has an option that taierd lacks", Advice: "write a body that does the same"}
	ErrEngine  = Obstacle{Cause: "its database is neither PostgreSQL nor MySQL", Advice: "run that database's client in a shell body"}
	ErrNoMatch = Obstacle{Cause: "no match picks the runs that it waits for", Advice: "choose a match and an offset in its depends"}
)
