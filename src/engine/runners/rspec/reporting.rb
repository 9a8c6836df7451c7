# frozen_string_literal: true

# Writes one event to a line as the examples run.
module Testloop
  # The file of events. It is opened at once, since examples may replace the file system.
  module Events
    FILE = File.open(ENV.fetch('TESTLOOP_EVENTS'), 'a').tap { |file| file.sync = true }
    OWNER = Process.pid

    def self.write(event, **fields)
      # A forked child runs RSpec's closing steps too.
      FILE.write("#{json(event: event, **fields)}\n") if Process.pid == OWNER
    end

    def self.json(value)
      case value
      when Hash then "{#{value.compact.map { |key, item| "#{json(key)}:#{json(item)}" }.join(',')}}"
      when Array then "[#{value.map { |item| json(item) }.join(',')}]"
      when String, Symbol then %("#{utf8(value).gsub(/["\\\x00-\x1f]/) { |sign| format('\u%04x', sign.ord) }}")
      else value.to_s
      end
    end

    def self.utf8(text)
      text.to_s.dup.force_encoding('UTF-8').scrub
    end
  end

  # Describes an exception as testloop reads it.
  module Thrown
    MAX_MESSAGE = 8000
    MAX_FRAMES = 50
    COMPARISON = /^\s*expected(?: collection contained)?:? +(.*)\n\s*(?:got|actual collection contained):? +(.*)/.freeze
    ASSERTION = /\ARSpec::.*(NotMet|MockExpectation|PendingExampleFixed)Error\z/.freeze

    def self.fields(error, kind = nil)
      first = error.respond_to?(:all_exceptions) ? error.all_exceptions.first : error
      message = message_of(error)
      kind ||= ASSERTION.match?(first.class.name) ? :assertion : :exception
      expected, actual = COMPARISON.match(message)&.captures if kind == :assertion
      thrown = { name: first.class.name, message: message, expected: expected, actual: actual }
      { outcome: kind == :assertion ? :fail : :error, kind: kind, thrown: thrown.merge(stack: stack(first, message)) }
    end

    def self.message_of(error)
      Events.utf8(error.message)[0, MAX_MESSAGE].strip
    end

    def self.stack(error, message)
      frames = (error.backtrace || []).map { |frame| Events.utf8(frame) }
      own = frames.reject { |frame| RSpec.configuration.backtrace_formatter.exclude?(frame) }
      [message, *own.first(MAX_FRAMES).map { |frame| "    at #{frame}" }].join("\n")
    end
  end

  # Keeps the exception of each attempt at an example, which a gem that retries would clear.
  module Attempts
    def testloop_attempts
      @testloop_attempts ||= []
    end

    private

    def run_after_example
      super
    ensure
      testloop_attempts << exception
    end
  end

  # Follows the run.
  class Listener
    OUTCOMES = { passed: :pass, pending: :skip, failed: :fail }.freeze

    def start(notification)
      Events.write(:plan, cases: notification.count)
    end

    def example_group_started(notification)
      @file = Ids.file_of(notification.group)
    end

    def example_group_finished(notification)
      @file = nil if notification.group.top_level?
    end

    def example_started(notification)
      id = Ids[notification.example] or return
      Events.write(Control::LIST ? :listed : :start, id: id, location: location_of(notification.example))
    end

    def example_finished(notification)
      example = notification.example
      return if Control::LIST || !Ids[example]

      fields = { id: Ids[example], test: true, seconds: example.execution_result.run_time }
      Events.write(:result, **fields, location: location_of(example), **results_of(example))
    end

    def error_outside_examples(error, context)
      return Events.write(:result, id: @file, **Thrown.fields(error, :fixture)) if @file

      message = "#{context} #{error.class}: #{Thrown.fields(error)[:thrown][:stack].gsub(Control::ROOT, '')[0, 1000]}"
      Events.write(:problem, code: 'runner-failed', message: message, remedy: 'Fix it, then run again.')
    end

    def close(_notification)
      report_foreign_code if Control::ORIGINAL
      Events.write(:end)
    end

    private

    # In a copy of the project, a load path may still lead to the original.
    def report_foreign_code
      original = "#{Control::ORIGINAL}/"
      files = $LOADED_FEATURES.map { |file| Events.utf8(file) }.select { |file| file.start_with?(original) }
      own = files.map { |file| file.delete_prefix(original) }.grep_v(%r{(\A|/)(vendor|\.testloop)/})
      Events.write(:foreign, path: own.first) if own.any?
    end

    # The first failure is the result, and the attempts after it are its retries.
    def results_of(example)
      last = fields_of(example.execution_result)
      earlier = example.testloop_attempts[0...-1].drop_while(&:nil?)
      first, *retries = earlier.map { |error| error ? Thrown.fields(error) : { outcome: :pass } } << last
      first.merge(retries: retries.map { |attempt| attempt[:outcome] })
    end

    def fields_of(result)
      result.exception ? Thrown.fields(result.exception) : { outcome: OUTCOMES.fetch(result.status) }
    end

    def location_of(example)
      file = Events.utf8(example.metadata[:absolute_file_path])
      return unless file.start_with?(Control::ROOT)

      { file: file.delete_prefix(Control::ROOT), line: example.metadata[:line_number] }
    end
  end
end
