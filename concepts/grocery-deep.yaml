# The 81 classes of the Grocery Store Dataset (Klasson, Zhang and Kjellström, WACV 2019) in a deeper tree: produce by
# the part of the plant and its kin, cartons by what is in them. The groups are model-labelled.
Produce:
  Fruit:
    Orchard fruit:
      Pome:
        Apple:
          Red apple: [Pink-Lady, Red-Delicious, Royal-Gala]
          Green or yellow apple: [Golden-Delicious, Granny-Smith]
        Pear: [Anjou, Conference, Kaiser]
      Stone fruit:
        Peach or nectarine: [Peach, Nectarine]
        Plum:
    Citrus:
      Sweet citrus: [Orange, Satsumas, Red-Grapefruit]
      Sour citrus: [Lemon, Lime]
    Melon:
      Muskmelon: [Cantaloupe, Galia-Melon, Honeydew-Melon]
      Watermelon:
    Exotic fruit:
      Exotic with a stone: [Avocado, Mango]
      Exotic with many seeds: [Kiwi, Papaya, Passion-Fruit, Pomegranate]
      Exotic without seeds: [Banana, Pineapple]
  Vegetable:
    Fruit vegetable:
      Nightshade:
        Bell pepper: [Green-Bell-Pepper, Orange-Bell-Pepper, Red-Bell-Pepper, Yellow-Bell-Pepper]
        Tomato: [Beef-Tomato, Regular-Tomato, Vine-Tomato]
        Aubergine:
      Gourd: [Cucumber, Zucchini]
    Underground vegetable:
      Root: [Carrots, Red-Beet, Sweet-Potato]
      Tuber or rhizome:
        Potato: [Floury-Potato, Solid-Potato]
        Ginger:
      Bulb: [Garlic, Yellow-Onion]
    Leaf or stem vegetable: [Asparagus, Cabbage, Leek]
    Brown-Cap-Mushroom:
Carton:
  Juice:
    Apple juice: [Bravo-Apple-Juice, God-Morgon-Apple-Juice, Tropicana-Apple-Juice]
    Citrus juice:
      Orange or mandarin juice:
        - Bravo-Orange-Juice
        - God-Morgon-Orange-Juice
        - Tropicana-Juice-Smooth
        - Tropicana-Mandarin-Morning
      Grapefruit juice:
        - God-Morgon-Orange-Red-Grapefruit-Juice
        - God-Morgon-Red-Grapefruit-Juice
        - Tropicana-Golden-Grapefruit
  Dairy:
    Milk:
      Medium-fat milk:
        - Arla-Ecological-Medium-Fat-Milk
        - Arla-Lactose-Medium-Fat-Milk
        - Arla-Medium-Fat-Milk
        - Garant-Ecological-Medium-Fat-Milk
      Whole milk: [Arla-Standard-Milk, Garant-Ecological-Standard-Milk]
    Cultured dairy:
      Yoghurt:
        Natural yoghurt: [Arla-Natural-Mild-Low-Fat-Yoghurt, Arla-Natural-Yoghurt]
        Flavoured yoghurt:
          Vanilla yoghurt: [Arla-Mild-Vanilla-Yoghurt, Valio-Vanilla-Yoghurt, Yoggi-Vanilla-Yoghurt]
          Yoggi-Strawberry-Yoghurt:
      Soured dairy:
        Sour cream: [Arla-Ecological-Sour-Cream, Arla-Sour-Cream]
        Arla-Sour-Milk:
  Dairy alternative:
    Oat product: [Oatly-Oat-Milk, Oatly-Natural-Oatghurt]
    Soy product:
      Soy milk: [Alpro-Fresh-Soy-Milk, Alpro-Shelf-Soy-Milk]
      Soyghurt: [Alpro-Blueberry-Soyghurt, Alpro-Vanilla-Soyghurt]
