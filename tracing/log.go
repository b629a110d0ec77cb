package tracing

import (
	"context"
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
		args = op.ArgTexts()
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
				attrs = append(attrs, slog.String("error", op.ErrorText(err)))
			}
		}
		logger.LogAttrs(ctx, level, string(op.Kind), attrs...)
	}
}
