package crontab

import "taierd/internal/importer"

// The headings under which an import lists what behaves differently than it did under cron, or than it seems to.
var (
	noteCronZone = importer.Heading{
		Rank: 1,
		Text: "These follow CRON_TZ, as under Red Hat's cron. Debian's and Ubuntu's cron ignore it, and ran them in the " +
			"machine's zone; to keep those times, give --ignore-cron-tz",
	}
	noteMayNeedSystem = importer.Heading{
		Rank: 2,
		Text: "These start with a word that is no program on this machine. If it is a user, give --system",
	}
	noteMayBePersonal = importer.Heading{
		Rank: 2,
		Text: "In these, the word that was taken for the user may be the command. If it is, leave out --system",
	}
	noteNeverFires = importer.Heading{
		Rank: 3,
		Text: "These have a date that never comes, so they run only by hand",
	}
	noteLongStep = importer.Heading{
		Rank: 4,
		Text: "These have a step that is longer than its field, so cron ran them only at its first value, as they still do. " +
			"For a longer interval, write @every",
	}
	noteInput = importer.Heading{
		Rank: 5,
		Text: `These have a bare %, which ends the command; the rest is its input. For the sign itself, cron needs \%`,
	}
	noteUnexpanded = importer.Heading{
		Rank: 6,
		Text: "These have a ~, a variable or a date that cron did not expand, and that stays text. See whether that was meant",
	}
	noteRedirect = importer.Heading{
		Rank: 7,
		Text: "These had bash's &>, which Debian's sh reads as & and then >. It is now written with 2>&1",
	}
	noteMail = importer.Heading{
		Rank: 8,
		Text: "MAILTO is not carried over. Output goes to each job's log, and a task's alerts tell of failures",
	}
	noteSecret = importer.Heading{
		Rank: 9,
		Text: "These look like secrets, and are now in the task file. Move them to secrets",
	}
	noteDelay = importer.Heading{
		Rank: 10,
		Text: "RANDOM_DELAY is not carried over",
	}
	noteWait = importer.Heading{
		Rank: 11,
		Text: "These start work with &, and their jobs now wait for it. Start with setsid what should outlive its job",
	}
	noteUser = importer.Heading{
		Rank: 12,
		Text: "For run_as, the daemon must be that user or able to change user, and only root can run as root",
	}
	noteZone = importer.Heading{
		Rank: 13,
		Text: "These follow the cluster's zone. If cron's machine had another, give --timezone",
	}
)
