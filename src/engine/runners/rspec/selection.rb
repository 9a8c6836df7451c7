# frozen_string_literal: true

# Names the examples, and picks and orders those that testloop asks for.
module Testloop
  # What testloop asks for: entries of the form KEY=VALUE, each ended by a NUL.
  module Control
    ENTRIES = Events.utf8(File.binread(ENV.fetch('TESTLOOP_CONTROL'))).split("\0").map { |entry| entry.split('=', 2) }

    def self.values(key)
      ENTRIES.select { |name, _| name == key }.map(&:last)
    end

    FOLDER = "#{Events.utf8(Dir.pwd)}/"
    ROOT = "#{values('root').first}/"
    ORIGINAL = values('original').first
    PATHS = values('path')
    IDS = values('id').to_h { |id| [id, true] }
    PLACES = (PATHS + IDS.keys.map { |id| id.split('::').first }).uniq
    KEYWORD = values('keyword').first.to_s.downcase
    RANKS = values('order').each_with_index.to_h
    LIST = values('list').any?

    def self.relative(file)
      Events.utf8(File.expand_path(file)).delete_prefix(FOLDER)
    end

    def self.under?(file, paths)
      paths.any? { |path| file == path || file.start_with?("#{path}/") }
    end

    # The project's files that hold what is wanted, and any spec file that is named beside them.
    def self.narrow(files)
      return files if PLACES.empty?

      named = PLACES.select { |place| place.end_with?('_spec.rb') && File.file?(place) }
      files.select { |file| under?(relative(file), PLACES) } | named.map { |file| FOLDER + file }
    end

    def self.wants?(id)
      selected = PLACES.empty? || IDS.key?(id) || under?(id.split('::').first, PATHS)
      selected && id.downcase.include?(KEYWORD)
    end
  end

  # Names examples by their descriptions, so that an id outlasts edits elsewhere in its file.
  module Ids
    @ids = {}.compare_by_identity
    @files = {}.compare_by_identity
    @counts = Hash.new(0)

    class << self
      def [](example)
        @ids[example]
      end

      def file_of(group)
        @files[group.parent_groups.last]
      end

      # A group that a helper defines belongs to the spec file that was loading.
      def assign(loading, spec_files)
        RSpec.world.example_groups.reject { |group| @files.key?(group) }.each do |group|
          own = File.expand_path(group.metadata[:rerun_file_path])
          @files[group] = Control.relative(spec_files.include?(own) ? own : loading)
          name_examples(group)
        end
      end

      private

      def name_examples(group)
        group.descendants.flat_map(&:examples).each { |example| @ids[example] = numbered(example) }
      end

      def numbered(example)
        group = example.example_group
        titles = group.parent_groups.reverse.map(&:description) << title_of(example)
        id = "#{file_of(group)}::#{titles.map { |title| steady(title) }.reject(&:empty?).join(' > ')}"
        count = @counts[id] += 1
        count == 1 ? id : "#{id} ##{count}"
      end

      # RSpec describes a one-liner only once it has run, so its source stands in.
      def title_of(example)
        description = example.metadata[:description].to_s
        return description unless description.empty?

        source = RSpec.world.source_from_file(example.metadata[:absolute_file_path])
        source.lines[example.metadata[:line_number] - 1]
      rescue SystemCallError
        'example'
      end

      # An object's address differs from run to run, and the project's folder from copy to copy.
      def steady(title)
        Events.utf8(title).gsub(/(#<[\w:]+):0x\h+/, '\1').gsub(Control::ROOT, '').gsub(/[[:cntrl:]]/, ' ').strip
      end
    end
  end

  # Takes the place of the project's order of groups and examples.
  module GivenOrder
    def self.order(items)
      items.sort_by.with_index do |item, index|
        examples = item.respond_to?(:descendant_filtered_examples) ? item.descendant_filtered_examples : [item]
        [examples.map { |example| Control::RANKS[Ids[example]] }.compact.min || Control::RANKS.size, index]
      end
    end
  end

  # Leaves out the examples that are not wanted, after the project's own filters.
  module Selection
    def prune(examples)
      super.select { |example| Ids[example].nil? || Control.wants?(Ids[example]) }
    end
  end
end
