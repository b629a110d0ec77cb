package tracing

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"
)

// LogOptions say what [Log] writes.
type LogOptions struct {
	// Level is for operations that succeed. One that fails is logged as an error.
	Level slog.Level
	// Args adds each statement's arguments, and the text of errors from the
	// server or from encoding, which can quote them. Without it such an error
	// shows as its SQLSTATE.
	Args bool
}

// Log returns a Tracer that writes one record as each operation ends. A nil
// logger means [slog.Default].
func Log(logger *slog.Logger, options LogOptions) Tracer { return &logTracer{logger, options} }

type logTracer struct {
	logger  *slog.Logger
	options LogOptions
}

func (t *logTracer) Start(ctx context.Context, op Operation) func(Outcome) {
	logger := t.logger
	if logger == nil {
		logger = slog.Default()
	}
	var args []string
	if t.options.Args {
		for _, arg := range op.Args {
			args = append(args, fmt.Sprintf("%.200v", arg))
		}
	}
	start := time.Now()
	return func(outcome Outcome) {
		level := t.options.Level
		if outcome.Err != nil {
			level = max(level, slog.LevelError)
		}
		if !logger.Enabled(ctx, level) {
			return
		}
		attrs := []slog.Attr{
			slog.Duration("duration", time.Since(start)),
			slog.String("host", op.Host), slog.Int("port", op.Port), slog.String("database", op.Database),
		}
		add := func(present bool, attr slog.Attr) {
			if present {
				attrs = append(attrs, attr)
			}
		}
		add(op.PID != 0, slog.Uint64("pid", uint64(op.PID)))
		add(op.SQL != "", slog.String("sql", op.SQL))
		add(args != nil, slog.Any("args", args))
		add(outcome.Tag != "", slog.String("tag", outcome.Tag))
		if err := outcome.Err; err != nil {
			if t.options.Args {
				attrs = append(attrs, slog.String("error", err.Error()))
			} else {
				attrs = append(attrs, slog.String("error", Summary(op, err)))
			}
		}
		logger.LogAttrs(ctx, level, string(op.Kind), attrs...)
	}
}

// Summary describes an operation's error without quoting its arguments or data,
// as the error's own text may: `invalid input syntax for type integer: "secret"`.
func Summary(op Operation, err error) string {
	var server interface{ SQLState() string }
	switch {
	case op.Kind == Connect, op.Kind == Cancel, op.Kind == Prepare && len(op.Args) == 0, op.Kind == Query && len(op.Args) == 0:
		return err.Error()
	case errors.Is(err, context.DeadlineExceeded):
		return context.DeadlineExceeded.Error()
	case errors.Is(err, context.Canceled):
		return context.Canceled.Error()
	case errors.As(err, &server):
		return "SQLSTATE " + server.SQLState()
	default:
		return "failed in the client or the network"
	}
}
