package kubernetes

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"taierd/internal/body"
	"taierd/internal/kube"
)

// verdict is what a sighting says of some work.
type verdict struct {
	// waiting is why its container has not started, if it has not.
	waiting string
	ended   bool
	err     error // of work that has ended
	// message is what a container that has succeeded has left in its file for results.
	message string
}

func failed(cause string) verdict { return verdict{ended: true, err: errors.New(cause)} }

// podGone takes no word of the Job. That counts a pod as failed if it is deleted just before it succeeds,
// and may count one as complete that was stopped halfway.
func podGone(detail string) verdict {
	return verdict{ended: true, err: body.UnknownOutcome("its pod was removed before it was seen to end" + detail)}
}

// judge goes by one container, since a sidecar keeps its pod and its Job running.
func judge(seen sighting, container string) verdict {
	pod := seen.pod
	state := pod.Status.Container(container)
	_, isComplete := seen.job.Status.Condition("Complete", "True")
	jobFailure, hasFailed := seen.job.Status.Condition("Failed", "True")
	switch {
	case state.Terminated != nil:
		return judgeEnd(pod, *state.Terminated)
	case pod.Status.Phase == "Failed":
		return judgeFailedPod(pod)
	case pod.deleted:
		return podGone(disruption(pod))
	case hasFailed && !pod.exists:
		return podGone("; its Job has failed: " + cmp.Or(jobFailure.Message, jobFailure.Reason))
	case isComplete && !pod.exists:
		return podGone("; its Job is complete")
	case state.Running != nil:
		return verdict{}
	}
	waiting, isHopeless := startProblem(seen)
	if isHopeless {
		return failed("it could not start: " + waiting)
	}
	return verdict{waiting: waiting}
}

func judgeEnd(pod seenObject, end kube.Termination) verdict {
	target, isTarget := pod.Status.Condition("DisruptionTarget", "True")
	// A program may answer SIGTERM with the exit code 0, and its work half done.
	wasStopped := pod.Metadata.DeletedBy(end.FinishedAt) || isTarget && !target.LastTransitionTime.After(end.FinishedAt)
	switch {
	case wasStopped || pod.Status.Reason == "Evicted" || end.Reason == "ContainerStatusUnknown":
		return failed("its pod was stopped" + cmp.Or(disruption(pod), " by someone else"))
	case pod.Status.Reason == "DeadlineExceeded":
		return judgeFailedPod(pod)
	case end.Reason == "StartError" || end.Reason == "ContainerCannotRun":
		return failed("it could not start: " + end.Message)
	case end.ExitCode != 0:
		return verdict{ended: true, err: body.ExitError{Code: end.ExitCode, OutOfMemory: end.Reason == "OOMKilled"}}
	}
	return verdict{ended: true, message: end.Message}
}

// disruption says why Kubernetes has stopped a pod, after a colon, or nothing.
func disruption(pod seenObject) string {
	target, _ := pod.Status.Condition("DisruptionTarget", "True")
	if cause := cmp.Or(pod.Status.Message, target.Message, target.Reason); cause != "" {
		return ": " + cause
	}
	return ""
}

// judgeFailedPod is for one that has failed through no exit code of the task's container.
func judgeFailedPod(pod seenObject) verdict {
	for _, container := range pod.Status.InitContainerStatuses {
		end := container.State.Terminated
		if end == nil || end.ExitCode == 0 {
			continue
		}
		cause := strings.TrimSpace(cmp.Or(end.Message, end.Reason))
		if container.Name == filesContainer {
			return failed("it could not start: its files could not be unpacked, which takes sh, tar and gzip in its image, " +
				"or else the connection's files_image: " + cause)
		}
		return failed(fmt.Sprintf("it could not start: the init container %s has the exit code %d: %s", container.Name, end.ExitCode, cause))
	}
	return failed("its pod has failed" + disruption(pod))
}

// missingImage matches what registries say of an image that they do not have, as against one that they cannot give now.
var missingImage = regexp.MustCompile(`(?i)not found|manifest unknown|does not exist|name unknown`)

// startProblem says why a container has not started, and whether waiting for that is of no use.
func startProblem(seen sighting) (problem string, isHopeless bool) {
	pod := seen.pod
	warning := seen.warning.Message
	if !pod.exists && seen.warning.Reason == "FailedCreate" {
		isForbidden := strings.Contains(warning, "is forbidden") || strings.Contains(warning, "is invalid")
		mayPass := strings.Contains(warning, "exceeded quota") || strings.Contains(warning, "service account")
		return "its pod is refused: " + strings.TrimPrefix(warning, "Error creating: "), isForbidden && !mayPass
	}
	if !pod.exists {
		return "its Job has no pod yet", false
	}
	if unscheduled, holds := pod.Status.Condition("PodScheduled", "False"); holds {
		return "no node takes its pod: " + cmp.Or(unscheduled.Message, unscheduled.Reason), false
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting := container.State.Waiting
		if waiting == nil {
			continue
		}
		switch waiting.Reason {
		case "ContainerCreating", "PodInitializing", "":
		case "InvalidImageName", "ErrImageNeverPull":
			return "its image cannot be used: " + waiting.Message, true
		case "ErrImagePull", "ImagePullBackOff":
			return "its image cannot be pulled: " + waiting.Message, missingImage.MatchString(waiting.Message)
		default:
			return "its container cannot be made: " + cmp.Or(waiting.Message, waiting.Reason), false
		}
	}
	if warning != "" && seen.warning.Reason != "FailedScheduling" && seen.warning.Reason != "FailedCreate" {
		return "its pod is starting: " + warning, false
	}
	return "its pod is starting", false
}
