# frozen_string_literal: true

# Loaded with `rspec --require`. It narrows the run to what testloop asks for, and writes one event
# to a line as the examples run. The project's own formatters are left as they are.
#
# It requires no library, not even json: that would hide a `require` that the project forgot, and
# could activate another version of a gem than the bundle's.

require_relative 'reporting'
require_relative 'selection'

# Attaches to RSpec.
module Testloop
  # Wraps the loading of spec files. By then RSpec has read all of its options.
  module Loading
    def load_spec_files
      self.files_to_run = nil if only_failures?
      force(fail_fast: Control.values('fail_fast').any?, dry_run: Control::LIST)
      force(only_failures: false, example_status_persistence_file_path: nil)
      @testloop_spec_files = files_to_run.to_h { |file| [File.expand_path(file), true] }
      self.files_to_run = Control.narrow(@testloop_spec_files.keys)
      @testloop_left_out = @testloop_spec_files.keys - files_to_run
      super
      Testloop.prepare(self)
    end

    private

    # RSpec would run no example at all after one file that does not load.
    def load(file, *)
      Events.write(:loading, id: Control.relative(file))
      error = testloop_load(file)
      error = testloop_load(file) if error && testloop_load_files_before(file)
      return unless error

      RSpec.world.non_example_failure = true
      Events.write(:result, id: Control.relative(file), **Thrown.fields(error, :load))
    end

    # Returns what was raised.
    def testloop_load(file)
      known = RSpec.world.example_groups.dup
      Kernel.load(file)
      Ids.assign(file, @testloop_spec_files)
      nil
    rescue StandardError, ScriptError => e
      RSpec.world.example_groups.replace(known)
      e
    end

    # A selected file may lean on one that a whole run loads first, as for its shared examples.
    def testloop_load_files_before(file)
      earlier = @testloop_left_out & @testloop_spec_files.keys.take_while { |other| other != file }
      @testloop_left_out -= earlier
      earlier.each { |other| testloop_load(other) }.any?
    end
  end

  class << self
    def prepare(config)
      config.inclusion_filter.delete(:last_run_status)
      config.inclusion_filter.delete(:focus)
      refuse_focus
      config.filter_manager.singleton_class.prepend(Selection)
      config.ordering_registry.register(:global, GivenOrder) if Control::RANKS.any?
      listen(config.reporter, Listener.new)
    end

    private

    def refuse_focus
      focused = RSpec.world.all_examples.find { |example| example.metadata[:focus] }
      return if focused.nil? || Control::LIST

      message = "#{focused.location.delete_prefix('./')} is focused, which tells rspec to leave out the other examples"
      Events.write(:problem, code: 'focused-test', message: message, remedy: 'Remove the focus, then run again.')
    end

    def listen(reporter, listener)
      notifications = %i[start example_group_started example_group_finished example_started example_finished close]
      reporter.register_listener(listener, *notifications)
      reporter.define_singleton_method(:notify_non_example_exception) do |error, context|
        listener.error_outside_examples(error, context)
        super(error, context)
      end
    end
  end

  RSpec::Core::Example.prepend(Attempts)
  RSpec.configuration.singleton_class.prepend(Loading)
end
