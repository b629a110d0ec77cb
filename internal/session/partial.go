package session

import "errors"

// PartlyRun takes away the mark that makes err safe to retry. It is for an
// operation of several requests, of which only the last is known not to have run.
func PartlyRun(err error) error {
	if !SafeToRetry(err) {
		return err
	}
	return partlyRun{err}
}

// partlyRun has no Unwrap, as errors.As would find the mark through it.
type partlyRun struct{ error }

func (e partlyRun) Is(target error) bool { return errors.Is(e.error, target) }

func (e partlyRun) As(target any) bool {
	switch target.(type) {
	case **verdict, *interface{ SafeToRetry() bool }:
		return false
	}
	return errors.As(e.error, target)
}
