package taier

import "taierd/internal/importer"

// The headings under which an import lists the tasks that behave differently than they did in Taier.
var (
	noteWaits = importer.Heading{
		Rank: 1,
		Text: "These now wait for a parent's latest job, as Taier's manual says. Taier waited only when both fired " +
			"at the same time",
	}
	noteNoBody = importer.Heading{
		Rank: 2,
		Text: "These are frozen, with a body that fails until you fill it in. They block their children",
	}
	noteUnbuilt = importer.Heading{
		Rank: 3,
		Text: "These are frozen, since Taier made no jobs for them. They block their children",
	}
	noteNeverFires = importer.Heading{Rank: 4, Text: "These have no schedule, since they never fire in Taier"}
	noteIdleParent = importer.Heading{Rank: 5, Text: "These have a parent that never fires, which is left out"}
	noteEnded      = importer.Heading{
		Rank: 6,
		Text: "These go on after an earlier job has ended in any way. Taier said so, but waited for a success",
	}
	noteUpstream = importer.Heading{
		Rank: 7,
		Text: "These wait for their parents' previous jobs, as Taier does, though its form says downstream",
	}
	noteWorkflow = importer.Heading{
		Rank: 8,
		Text: "These workflows' tasks now heed its parents and its freeze. NAME.start comes before them, and NAME " +
			"after",
	}
	noteGone = importer.Heading{
		Rank: 9,
		Text: "These have a parent that is deleted or not published, which is left out as in Taier",
	}
	noteRenamed     = importer.Heading{Rank: 10, Text: "These have new names"}
	noteConnections = importer.Heading{Rank: 11, Text: "Give the daemon these connections before you apply"}
	noteApp         = importer.Heading{Rank: 12, Text: "These run an application from where Taier kept it"}
	noteDatabase    = importer.Heading{
		Rank: 13,
		Text: "These start in Spark's default database, not the tenant's, and lack Taier's functions",
	}
	noteFiles = importer.Heading{Rank: 14, Text: "These used resource files, which are not carried over"}
	noteSlips = importer.Heading{
		Rank: 15,
		Text: "These have a ${NAME} or a date that Taier did not fill in, now written with ${$}, an offset that " +
			"counts seconds, now written with s, or an odd date, now marked on_purpose. See whether that was meant",
	}
	noteEverywhere = importer.Heading{Rank: 16, Text: "Throughout"}
)
